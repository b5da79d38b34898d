"""The table of report formats, and the ids under which their tests are known."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from orchestrator.scoring.project_tests.reports.entries import Reported
from orchestrator.scoring.project_tests.reports.go import read_go
from orchestrator.scoring.project_tests.reports.junit import read_junit
from orchestrator.scoring.project_tests.reports.libtest import read_libtest
from orchestrator.scoring.project_tests.reports.tap import read_tap

__all__ = ["OUTPUT_READERS", "read_reports", "without_colours"]

MAX_OUTPUT_CHARACTERS = 2000

OUTPUT_READERS: dict[str, Callable[[list[str]], Iterable[Reported]]] = {
    "go": read_go,
    "libtest": read_libtest,
    "tap": read_tap,
}
"""The formats that are read from a command's lines. Any other `report` names JUnit files."""


def read_reports(report: str, contents: Iterable[bytes], folder: str) -> dict[str, Reported]:
    """Return the entries by their ids. Tests of one name are numbered in the order they come.

    Args:
        report: The criterion's `report`.
        contents: The command's output, or the JUnit files.
        folder: Where the tests ran, which is no part of a test's id.

    Raises:
        ValueError: If a JUnit file is malformed.
    """
    entries, seen = {}, Counter[str]()
    for content in contents:
        for entry in _read(report, content):
            name = entry.id.replace(f"{folder}/", "")
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name} #{seen[name]}"
            output = entry.output.strip()[-MAX_OUTPUT_CHARACTERS:]
            entries[name] = replace(entry, id=name, output=output)
    return entries


def without_colours(text: str) -> str:
    return re.sub(r"\x1b(\[[\d;]*[A-Za-z]|\(B)", "", text)


def _read(report: str, content: bytes) -> Iterable[Reported]:
    if report not in OUTPUT_READERS:
        return read_junit(content)
    text = without_colours(content.decode(errors="replace"))
    return OUTPUT_READERS[report](re.split(r"\r?\n", text))
