"""Static measures of a change."""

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
    """Count a change. This blocks for up to `MAX_SECONDS`."""
    measures = Measures(
        files=len(work),
        lines_added=sum(file.added or 0 for file in work),
        lines_removed=sum(file.removed or 0 for file in work),
        test_lines=sum(file.added or 0 for file in work if _TEST_FILE.search(file.path)),
    )
    patches = {file.path: file.patch for file in work}
    paths = source_paths(work)
    # A count that leaves out a file would be too low, and look right.
    if not paths or not all(path in texts and patches[path] for path in paths):
        return measures
    if (functions := _ANALYSER.ask({path: texts[path] for path in paths})) is None:
        return measures
    complexities = []
    for path in paths:
        touched = _touched_lines(patches[path] or "")
        for first, last, complexity in functions[path] or ():
            if not touched.isdisjoint(range(2 * first, 2 * last + 1)):
                complexities.append(complexity)
    measures.functions = len(complexities)
    if complexities:
        measures.mean_complexity = round(fmean(complexities), 2)
        measures.max_complexity = max(complexities)
    return measures


def _touched_lines(patch: str) -> set[int]:
    """Return twice the number of each added line, and the odd number where a line was removed."""
    touched, number = set(), None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is not None and line.startswith(("+", "-", " ")):
            if line[0] != " ":
                touched.add(2 * number - (line[0] == "-"))
            number += line[0] != "-"
    return touched


class _Analyser:
    """Keeps one `analyser.py` for all runs, so that lizard is loaded once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._end)

    def ask(self, texts: Mapping[str, str]) -> dict[str, list[list[int]] | None] | None:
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
            self._end()
            return None

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


_ANALYSER = _Analyser()
