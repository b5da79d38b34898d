"""Which of a project's tests count for a task, and the score that they give. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from orchestrator.base_schema import BaseSchema
from orchestrator.scoring.project_tests.reports.entries import Reported

__all__ = [
    "WHOLE_PROJECT",
    "CountedTests",
    "Tally",
    "count_with_reference",
    "count_without_reference",
    "tally",
]

WHOLE_PROJECT = "the project's tests"
"""The id of the load error that stands for a command which reported nothing."""

Report = Mapping[str, Reported]


class CountedTests(BaseSchema):
    to_fix: list[str] = Field(default_factory=list)
    to_keep: list[str] = Field(default_factory=list)
    left_out: dict[str, str] = Field(default_factory=dict)
    """The tests that do not count, with the reason for each."""
    unloaded: list[str] = Field(default_factory=list)
    """With no reference: the files and packages whose tests are not known, since they do not load
    at the start. Each counts as one test to fix, of which the work earns the share that passes."""


@dataclass(frozen=True)
class Tally:
    score: float
    to_fix: list[str]
    """With the tests that this work made loadable, and the files that still are not."""
    broken: list[str]


def count_with_reference(
    references: Sequence[Report], start: Report, start_without_overlay: Report
) -> CountedTests:
    """Sort the tests by how they do in several runs on the reference, and at the start."""
    counted = CountedTests()
    for test, statuses in _statuses(references).items():
        if statuses != {"passed"}:
            counted.left_out[test] = _reason(statuses, "on the reference")
        # A test may be missing only because the overlay beside it does not compile at the start.
        elif _passes(start if test in start else start_without_overlay, test):
            counted.to_keep.append(test)
        else:
            counted.to_fix.append(test)
    if not counted.to_fix:
        # The overlay may only add cases to old tests. Then making those load is the task.
        counted.to_fix = [test for test in counted.to_keep if test not in start]
        counted.to_keep = [test for test in counted.to_keep if test in start]
    return counted


def count_without_reference(
    starts: Sequence[Report], start_without_overlay: Report
) -> CountedTests:
    """Sort the tests by how they do in several runs at the start."""
    counted, statuses_by_test = CountedTests(), _statuses(starts)
    load_errors = {e.id for report in starts for e in report.values() if e.kind == "load error"}
    for test, statuses in statuses_by_test.items():
        if statuses == {"passed"}:
            counted.to_keep.append(test)
        elif "passed" in statuses or statuses == {"skipped"}:
            counted.left_out[test] = _reason(statuses, "at the start")
        else:
            (counted.unloaded if test in load_errors else counted.to_fix).append(test)
    if counted.unloaded:
        before = _statuses([start_without_overlay])
        counted.to_keep += [
            t for t in before if before[t] == {"passed"} and t not in statuses_by_test
        ]
    return counted


def tally(counted: CountedTests, report: Report) -> Tally:
    """Return 100 x fixed / (to fix + broken), and the tests behind it."""
    broken = [test for test in counted.to_keep if not _passes(report, test)]
    fixed: float = sum(_passes(report, test) for test in counted.to_fix)
    to_fix = list(counted.to_fix)
    for tests in _newly_loaded(counted, report).values():
        fixed += sum(_passes(report, test) for test in tests) / len(tests)
        to_fix += [test for test in tests if test not in to_fix]
    total = len(counted.to_fix) + len(counted.unloaded) + len(broken)
    return Tally(100 * fixed / total, to_fix, broken)


def _newly_loaded(counted: CountedTests, report: Report) -> dict[str, list[str]]:
    """Return the tests of each file that did not load at the start, or else the file's own id."""
    if not counted.unloaded:
        return {}
    known = {*counted.to_fix, *counted.to_keep, *counted.left_out}
    by_file = defaultdict(list)
    for test, entry in report.items():
        if entry.kind == "test" and entry.status != "skipped" and test not in known:
            by_file[next((f for f in counted.unloaded if _is_in(test, f)), None)].append(test)
    found = {}
    for file in counted.unloaded:
        still_fails = file in report and report[file].kind == "load error"
        # Some runners do not say which file a test is in.
        found[file] = [file] if still_fails else by_file[file] or by_file[None] or [file]
    return found


def _is_in(test: str, file: str) -> bool:
    return test.startswith((f"{file}::", f"{file}."))


def _statuses(reports: Sequence[Report]) -> dict[str, set[str]]:
    """Return the statuses that each test has in the reports. Groups are left out."""
    tests = {
        id: None for report in reports for id, entry in report.items() if entry.kind != "group"
    }
    return {
        test: {report[test].status if test in report else "missing" for report in reports}
        for test in tests
    }


def _reason(statuses: set[str], where: str) -> str:
    if "passed" in statuses:
        return f"its result varies {where}"
    return f"it is skipped {where}" if statuses == {"skipped"} else f"it fails {where}"


def _passes(report: Report, test: str) -> bool:
    return test in report and report[test].status == "passed"
