"""Compares what pytest reported with the hidden tests that are expected, and scores that. No I/O.

Each file's weight is settled before any work is seen, so no work can shrink the total.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from pydantic import Field

from orchestrator.base_schema import BaseSchema
from orchestrator.config.hidden_tests import HiddenTests
from orchestrator.store.details import CaseResult
from sandbox.contract.checks import CommandReport, Failure

__all__ = [
    "MeasuredCases",
    "case_results",
    "files_of_other_size",
    "measure_cases",
    "percent_passed",
]

_SKIPPED = "it is skipped on the reference"


class MeasuredCases(BaseSchema):
    """What a run of pytest showed about the hidden tests. Other files go by their source."""

    by_file: dict[str, dict[str, int]] = Field(default_factory=dict)
    """For each file that was collected: each test's id, and its number of cases that count."""
    on_reference: bool = False
    """Whether the reference was tested, so that all work must have these cases."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """The cases and files that do not count, with the reason for each."""
    failed: list[str] = Field(default_factory=list)
    """The cases and files that fail on the reference. They count all the same."""


def measure_cases(report: CommandReport, *, on_reference: bool) -> MeasuredCases:
    """Count the cases in a run on the reference, or in a mere collection with no work."""
    measured = MeasuredCases(on_reference=on_reference)
    for name, outcome in report.tests.items():
        cases = measured.by_file.setdefault(_file_of(name), {})
        if on_reference and outcome.failure == "skipped":
            measured.left_out[name] = _SKIPPED
        elif outcome.state != "deselected":
            test = _without_parameters(name)
            cases[test] = cases.get(test, 0) + 1
            if on_reference and (outcome.failure or outcome.state != "ended"):
                measured.failed.append(name or "conftest.py")
    for name, outcome in report.tests.items():
        if outcome.state == "not collected" and name not in measured.left_out:
            measured.by_file.pop(_file_of(name), None)
    return measured


def case_results(
    tests: HiddenTests, measured: MeasuredCases, report: CommandReport
) -> list[CaseResult]:
    """Return a result for each test that counts, and that ran or should have."""
    timed_out = report.exit_code is None
    failure_by_state: dict[str, Failure] = {
        "started": "timeout" if timed_out else "exit",
        "waiting": "timeout" if timed_out else "never reported",
    }
    results = [
        CaseResult(id=name, failure=failure_by_state.get(t.state, t.failure), output=t.output)
        for name, t in report.tests.items()
        if t.state not in ("deselected", "not collected")
    ]
    results += _unreported(tests, measured, report, failure_by_state["waiting"])
    results = [each for each in results if not _is_left_out(each.id, measured)]
    return [*results, *_missing_cases(measured, results)]


def percent_passed(tests: HiddenTests, measured: MeasuredCases, results: list[CaseResult]) -> float:
    """Return the percentage of cases that passed.

    A file weighs as many cases as are expected in it, and the work earns the share that passed.
    That is the plain share of all cases, unless the file's number of cases depends on the work.
    """
    weights, earned = _weights(tests, measured, results), 0.0
    for file, found in _by_file(results).items():
        passed = sum(each.failure is None for each in found)
        earned += weights[file] * passed / sum(each.cases for each in found)
    return 100 * earned / max(1, sum(weights.values()))


def files_of_other_size(
    tests: HiddenTests, measured: MeasuredCases, results: list[CaseResult]
) -> list[str]:
    """Return the files that have another number of cases on this work than was expected."""
    weights = _weights(tests, measured, results)
    sizes = {file: sum(each.cases for each in found) for file, found in _by_file(results).items()}
    return [file for file, size in sizes.items() if size != weights[file]]


def _weights(
    tests: HiddenTests, measured: MeasuredCases, results: list[CaseResult]
) -> dict[str, int]:
    """Return the number of cases that are expected in each file."""
    in_source, weights = _in_source(tests), {}
    for file, found in _by_file(results).items():
        names = {_without_parameters(each.id) for each in found}
        weights[file] = max(1, sum(in_source.get(name, 0) for name in names))
    return weights | {file: sum(cases.values()) for file, cases in measured.by_file.items()}


def _by_file(results: list[CaseResult]) -> dict[str, list[CaseResult]]:
    by_file = defaultdict(list)
    for result in results:
        by_file[_file_of(result.id)].append(result)
    return by_file


def _unreported(
    tests: HiddenTests, measured: MeasuredCases, report: CommandReport, failure: Failure
) -> Iterator[CaseResult]:
    """Yield a failure for each expected test that pytest did not report."""
    errors = {name: each for name, each in report.tests.items() if each.state == "not collected"}
    reported = {_without_parameters(name) for name in report.tests.keys() - errors.keys()}
    uncounted_errors = dict(errors)
    for test, cases in _expected(tests, measured).items():
        if test in reported:
            continue
        collector = next((name for name in errors if _contains(name, test)), None)
        if collector is not None:
            uncounted_errors.pop(collector, None)
            error = errors[collector]
            yield CaseResult(id=test, failure=error.failure, output=error.output, cases=cases)
        elif not _is_in_base_class(test, reported):
            yield CaseResult(id=test, failure=failure, output="", cases=cases)
    # A collection error costs at least one test, even if the source showed none there.
    for name, error in uncounted_errors.items():
        yield CaseResult(id=name, failure=error.failure, output=error.output)


def _missing_cases(measured: MeasuredCases, results: list[CaseResult]) -> Iterator[CaseResult]:
    """Yield a failure for the cases that a test has on the reference, and lacks on this work."""
    if not measured.on_reference:
        return
    found: Counter[str] = Counter()
    for result in results:
        found[_without_parameters(result.id)] += result.cases
    for cases in measured.by_file.values():
        for test, count in (Counter(cases) - found).items():
            yield CaseResult(id=test, failure="never reported", cases=count)


def _expected(tests: HiddenTests, measured: MeasuredCases) -> dict[str, int]:
    """Return the tests that all work must have, each with its number of cases."""
    counted = {test: n for cases in measured.by_file.values() for test, n in cases.items()}
    in_source = _in_source(tests)
    if measured.on_reference:
        return {t: n for t, n in in_source.items() if _file_of(t) not in measured.by_file} | counted
    # With stand-ins for what it imports, a file may make tests that it would never make for real.
    return {test: counted.get(test, cases) for test, cases in in_source.items()}


def _in_source(tests: HiddenTests) -> dict[str, int]:
    return {
        f"{file}::{name}": cases
        for file, cases_by_test in tests.expected.items()
        for name, cases in cases_by_test.items()
    }


def _is_left_out(test: str, measured: MeasuredCases) -> bool:
    file = _file_of(test)
    nothing_counts_in_file = measured.on_reference and measured.by_file.get(file) == {}
    return test in measured.left_out or nothing_counts_in_file


def _is_in_base_class(test: str, reported: set[str]) -> bool:
    """Return whether pytest collected the test's file, but nothing of the test's class.

    The source cannot tell a class of tests from a mere base for them, so pytest decides.
    """
    file, parent = _file_of(test), test.rpartition("::")[0]
    file_was_collected = any(each.startswith(f"{file}::") for each in reported)
    parent_was_collected = any(each.rpartition("::")[0] == parent for each in reported)
    return parent != file and file_was_collected and not parent_was_collected


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _without_parameters(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def _contains(collector: str, test: str) -> bool:
    """Return whether a test lies in a folder, file or class, given by its pytest id."""
    return collector in ("", ".") or test.startswith((f"{collector}::", f"{collector}/"))
