"""Compares what pytest reported with the tests that were found in the source."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.config.hidden_tests import HiddenTests
from orchestrator.store.details import CaseResult
from sandbox.contract.checks import CommandReport, Failure

__all__ = ["case_results", "percent_passed"]


def case_results(tests: HiddenTests, report: CommandReport) -> list[CaseResult]:
    """Return a result for each test that ran or should have."""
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
    return [*results, *_unreported(tests, report, failure_by_state["waiting"])]


def _unreported(
    tests: HiddenTests, report: CommandReport, failure: Failure
) -> Iterator[CaseResult]:
    """Yield a failure for each expected test that pytest did not report."""
    errors = {name: each for name, each in report.tests.items() if each.state == "not collected"}
    reported = {_without_parameters(name) for name in report.tests.keys() - errors.keys()}
    uncounted_errors = dict(errors)
    for test, cases in _expected(tests).items():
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


def _expected(tests: HiddenTests) -> dict[str, int]:
    return {
        f"{file}::{name}": cases
        for file, cases_by_test in tests.expected.items()
        for name, cases in cases_by_test.items()
    }


def _is_in_base_class(test: str, reported: set[str]) -> bool:
    """Return whether pytest collected the test's file, but nothing of the test's class.

    The source cannot tell a class of tests from a mere base for them, so pytest decides.
    """
    file, parent = test.partition("::")[0], test.rpartition("::")[0]
    file_was_collected = any(each.startswith(f"{file}::") for each in reported)
    parent_was_collected = any(each.rpartition("::")[0] == parent for each in reported)
    return parent != file and file_was_collected and not parent_was_collected


def percent_passed(results: list[CaseResult]) -> float:
    """Return the percentage of cases that passed."""
    passed = sum(each.failure is None for each in results)
    return 100 * passed / sum(each.cases for each in results)


def _without_parameters(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def _contains(collector: str, test: str) -> bool:
    """Return whether a test lies in a folder, file or class, given by its pytest id."""
    return collector in ("", ".") or test.startswith((f"{collector}::", f"{collector}/"))
