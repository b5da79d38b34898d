"""Which of a project's tests count for a task, and the score that they give. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from orchestrator.base_schema import BaseSchema
from orchestrator.scoring.project_tests.reports.entries import Reported

__all__ = [
    "WHOLE_PROJECT",
    "CountedTests",
    "Report",
    "Tally",
    "count_with_reference",
    "count_without_reference",
    "has_run",
    "tally",
]

WHOLE_PROJECT = "the project's tests"
"""The id of the load error that stands for a command which reported nothing."""

Report = Mapping[str, Reported]


class CountedTests(BaseSchema):
    to_fix: list[str] = Field(default_factory=list)
    to_keep: list[str] = Field(default_factory=list)
    all_or_nothing: bool = False
    """Whether the tests to fix earn only together. Most would pass on a stub that compiles."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The tests that do not count, with the reason for each."""
    unloaded: list[str] = Field(default_factory=list)
    """With no reference: the files and packages whose tests are not known, since they do not load
    at the start. Each counts as one test to fix, of which the work earns the share that passes."""


@dataclass(frozen=True)
class Tally:
    score: float
    to_fix: list[str]
    """Every test that the work had to fix. A file whose tests are not known stands for them."""
    broken: list[str]


def count_with_reference(
    references: Sequence[Report], starts: Sequence[Report], start_without_overlay: Report
) -> CountedTests:
    """Sort the tests by how they do in several runs on the reference and at the start."""
    counted, statuses_by_test = CountedTests(), _statuses(references)
    old_tests = _passing_before_the_overlay(statuses_by_test.keys(), start_without_overlay)
    kept_from_running = set()
    for test, statuses in statuses_by_test.items():
        at_start = {_passes(start, test) for start in starts}
        if statuses != {"passed"}:
            counted.left_out[test] = _reason(statuses, "on the reference")
        elif len(at_start) > 1:
            counted.left_out[test] = "its result varies at the start"
        elif at_start == {True}:
            counted.to_keep.append(test)
        elif test in old_tests and not has_run(starts[0], test):
            kept_from_running.add(test)  # The overlay beside it does not compile or import yet.
        else:
            counted.to_fix.append(test)
    if counted.to_fix:
        counted.to_keep += sorted(kept_from_running)
    else:  # The overlay only adds cases to old tests, and nothing shows to which of them.
        counted.to_fix, counted.all_or_nothing = sorted(kept_from_running), True
    return counted


def has_run(report: Report, test: str) -> bool:
    """Tell whether a test's own code was reached."""
    return test in report and report[test].status != "not started"


def _passing_before_the_overlay(tests: Collection[str], start_without_overlay: Report) -> set[str]:
    """Return the tests that passed without the overlay, also if it moved them to another file."""
    passed = {test for test in start_without_overlay if _passes(start_without_overlay, test)}
    moved_names = {test.rpartition("::")[2] for test in passed.difference(tests)}
    return {test for test in tests if test in passed or test.rpartition("::")[2] in moved_names}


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
    if counted.all_or_nothing and fixed < len(counted.to_fix):
        fixed = 0
    to_fix = list(counted.to_fix)
    for tests in _newly_loaded(counted, report).values():
        passed = [test for test in tests if _passes(report, test) and test not in counted.unloaded]
        fixed += len(passed) / len(tests)
        to_fix += [test for test in tests if test not in to_fix]
    total = len(counted.to_fix) + len(counted.unloaded) + len(broken)
    return Tally(100 * fixed / total, to_fix, broken)


def _newly_loaded(counted: CountedTests, report: Report) -> dict[str, list[str]]:
    """Return the tests of each file that did not load at the start, or else the file's own id."""
    if not counted.unloaded:
        return {}
    # Node reports a file that exits before its tests as one test that passed.
    known = {*counted.to_fix, *counted.to_keep, *counted.left_out, *counted.unloaded}
    by_file = defaultdict(list)
    for test, entry in report.items():
        if entry.kind == "test" and test not in known:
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
