"""The Test Anything Protocol, as Node, tape, bats and prove print it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from orchestrator.scoring.project_tests.reports.entries import Reported, Status, with_subtests
from orchestrator.scoring.project_tests.reports.junit import SCRIPT_FILE

__all__ = ["read_tap"]

_RESULT = re.compile(
    r"(?P<indent> *)(?P<not>not )?ok(?: +(?P<number>\d+))?(?: +(?:- +)?(?P<text>.*))?"
)
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(skip|todo|time=)", re.IGNORECASE)


@dataclass
class _Point:
    """One `ok` or `not ok` line."""

    indent: int
    name: str
    status: Status
    details: list[str] = field(default_factory=list)


def read_tap(lines: list[str]) -> list[Reported]:
    # Subtests are indented, and come before the test that holds them.
    finished: list[tuple[int, list[Reported]]] = []
    for point in _points(lines):
        subtests: list[Reported] = []
        while finished and finished[-1][0] > point.indent:
            subtests[:0] = finished.pop()[1]
        subtests = [replace(each, id=f"{point.name}::{each.id}") for each in subtests]
        test = Reported(point.name, point.status, "\n".join(point.details))
        if point.status == "failed" and not subtests and SCRIPT_FILE.fullmatch(point.name):
            test = replace(test, kind="load error")
        finished.append((point.indent, with_subtests(test, subtests)))
    return [entry for _, entries in finished for entry in entries]


def _points(lines: list[str]) -> list[_Point]:
    points: list[_Point] = []
    details_end = None
    for line in lines:
        if details_end:  # A block of YAML, which may quote anything.
            if line.rstrip() == details_end:
                details_end = None
            else:
                points[-1].details.append(line.strip())
        elif points and line.strip() == "---" and line.startswith(" "):
            details_end = line.rstrip().replace("---", "...")
        elif result := _RESULT.fullmatch(line.rstrip()):
            points.append(_point(result))
    # `prove` adds a bare `ok` for each file that passed.
    return [point for point in points if point.name] or [replace(p, name="test") for p in points]


def _point(result: re.Match[str]) -> _Point:
    name, *directive = _DIRECTIVE.split(result["text"] or "", maxsplit=1)
    status: Status = "failed" if result["not"] else "passed"
    if directive and directive[0].lower() in ("skip", "todo"):
        status = "skipped"
    # A test's number changes when another is added before it, so it is a name only for want of one.
    name = name.strip().replace("\\#", "#") or (result["number"] and f"test {result['number']}")
    return _Point(len(result["indent"]), name or "", status)
