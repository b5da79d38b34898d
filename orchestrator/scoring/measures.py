"""Measures a change's size, and the complexity of the functions that it touches."""

from __future__ import annotations

import atexit
import json
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from orchestrator.store.scorings import Measures
from sandbox.contract.checks import FileChange

__all__ = ["measure", "source_paths"]

MAX_SECONDS = 10

_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|([._](test|spec)|[a-z]Tests?)\.\w+$"
)
_SOURCE_FILE = re.compile(
    r"\.(py|[cm]?jsx?|tsx?|vue|java|kts?|scala|go|rs|rb|php|swift|lua|pl|cs|zig|[ch](c|pp|xx)?|mm?)$"
)
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


def source_paths(work: Sequence[FileChange]) -> list[str]:
    """Return the files whose text `measure` needs."""
    return [
        file.path
        for file in work
        if file.status != "deleted"
        and _SOURCE_FILE.search(file.path)
        and not _TEST_FILE.search(file.path)
    ]


def measure(work: Sequence[FileChange], texts: Mapping[str, str]) -> Measures:
    """Measure a change. This blocks for up to `MAX_SECONDS` of processor time."""
    measures = Measures(
        files=len(work),
        lines_added=sum(file.added or 0 for file in work),
        lines_removed=sum(file.removed or 0 for file in work),
        test_lines=sum(file.added or 0 for file in work if _TEST_FILE.search(file.path)),
    )
    complexities = _touched_complexities(work, texts)
    if complexities is not None:
        measures.functions = len(complexities)
    if complexities:
        measures.mean_complexity = round(fmean(complexities), 2)
        measures.max_complexity = max(complexities)
    return measures


def _touched_complexities(work: Sequence[FileChange], texts: Mapping[str, str]) -> list[int] | None:
    """Return the complexity of each function that the change touches, or None if it is unknown."""
    patches = {file.path: file.patch for file in work if file.patch}
    paths = source_paths(work)
    # A count that leaves out a file would be too low, and look right.
    if not paths or not all(path in texts and path in patches for path in paths):
        return None
    functions = _ANALYSER.functions({path: texts[path] for path in paths})
    if functions is None:
        return None
    complexities = []
    for path in paths:
        added, removed_before = _changed_lines(patches[path])
        for first, last, complexity in functions[path] or ():
            gained_lines = not added.isdisjoint(range(first, last + 1))
            lost_lines = not removed_before.isdisjoint(range(first + 1, last + 1))
            if gained_lines or lost_lines:
                complexities.append(complexity)
    return complexities


def _changed_lines(patch: str) -> tuple[set[int], set[int]]:
    """Return the numbers of the added lines, and of the lines that follow a removed one."""
    added, removed_before, number = set(), set(), None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is None:  # The file's header.
            continue
        elif line.startswith("-"):
            removed_before.add(number)
        elif line.startswith("+"):
            added.add(number)
            number += 1
        elif line.startswith(" "):
            number += 1
    return added, removed_before


class _Analyser:
    """Keeps one `analyser.py` process for all runs, so that lizard is loaded only once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def functions(self, texts: Mapping[str, str]) -> dict[str, list[list[int]] | None] | None:
        """Return each function's first line, last line and complexity, or None on any failure."""
        with self._lock:
            self._process = process = self._process or subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("analyser.py"), str(MAX_SECONDS)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            assert process.stdin and process.stdout
            with suppress(OSError, ValueError):
                process.stdin.write(json.dumps(texts).encode() + b"\n")
                process.stdin.flush()
                return dict(json.loads(process.stdout.readline()))
            self._stop()
            return None

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


_ANALYSER = _Analyser()
