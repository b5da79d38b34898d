"""Telling the Worker's own source from what lies beside it, by the paths alone. No I/O."""

from __future__ import annotations

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

__all__ = ["by_relevance", "is_code", "is_named", "is_source"]

_NOT_CODE = re.compile(
    r"^\.|(^|/)(build|dist|fixtures|target|testdata|vendor)/"
    r"|\.(csv|jsonl?|lock|log|md|out|snap|svg|tsv|txt|xml)$"
)
_CROWD = 200
"""A file that stands among more than this many like it was most likely generated."""
_HAND_WRITTEN_LINES = 500


def is_code(path: str) -> bool:
    return not _NOT_CODE.search(path)


def is_source(path: str) -> bool:
    """Tell whether a file is code or the README, as opposed to data and other documents."""
    return is_code(path) or path.upper().startswith("README")


def is_named(path: str, named: Collection[str]) -> bool:
    """Tell whether a file is among the lower-case names and paths that the task mentions."""
    return path.lower() in named or posixpath.basename(path).lower() in named


def by_relevance(lines_by_path: Mapping[str, int], named: Collection[str]) -> list[str]:
    """Sort changed files so that a reader with little room gets the Worker's own source first."""
    crowding = _crowding(lines_by_path)

    def rank(path: str) -> tuple[bool, bool, bool, int, int]:
        lines, is_data, is_asked_for = (
            lines_by_path[path],
            not is_source(path),
            is_named(path, named),
        )
        looks_generated = crowding[path] > _CROWD or (is_data and lines > _HAND_WRITTEN_LINES)
        return (
            looks_generated and not is_asked_for,
            is_data,
            not is_asked_for,
            crowding[path],
            lines,
        )

    return sorted(lines_by_path, key=rank)


def _crowding(paths: Collection[str]) -> dict[str, int]:
    """Return for each file among how many like it that file stands. Generated files come in crowds.

    The paths form a tree, and a file's crowding is the product of the forks on the way to it. Each
    folder forks first by extension, then by name without digits, and then by name. So `calc.py`
    stands out beside `gen/`, beside `case_0001.py` and its like, and beside any number of `*.js`.
    """
    routes = {path: _route(path) for path in paths}
    forks = defaultdict(set)
    for route in routes.values():
        for depth, step in enumerate(route):
            forks[route[:depth]].add(step)
    return {
        path: math.prod(len(forks[route[:depth]]) for depth in range(len(route)))
        for path, route in routes.items()
    }


def _route(path: str) -> tuple[str, ...]:
    return tuple(
        step
        for name in path.split("/")
        for step in (posixpath.splitext(name)[1], re.sub(r"\d+", "0", name), name)
    )
