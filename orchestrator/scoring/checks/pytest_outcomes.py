"""Holding what pytest reported against the tests that the source promised."""

from __future__ import annotations

from orchestrator.config.hidden_tests import HiddenTests
from orchestrator.store.details import CaseResult
from sandbox.contract.checks import CommandReport, Failure

__all__ = ["case_results", "share_passed"]


def case_results(tests: HiddenTests, report: CommandReport) -> list[CaseResult]:
    """Return a result for each test that ran or should have."""
    timed_out = report.exit_code is None
    unfinished: dict[str, Failure] = {
        "started": "timeout" if timed_out else "exit",
        "waiting": "timeout" if timed_out else "never reported",
    }
    broken = {name: each for name, each in report.tests.items() if each.state == "not collected"}
    results = [
        CaseResult(id=name, failure=unfinished.get(each.state, each.failure), output=each.output)
        for name, each in report.tests.items()
        if each.state not in ("deselected", "not collected")
    ]
    seen = {_without_parameters(name) for name in report.tests.keys() - broken.keys()}
    groups = {name.rpartition("::")[0] for name in seen}
    files, charged = {name.partition("::")[0] for name in seen}, set()
    for file, expected in tests.expected.items():
        for name, cases in expected.items():
            if (test := f"{file}::{name}") in seen:
                continue
            if (cause := next((each for each in broken if _holds(each, test)), None)) is not None:
                charged.add(cause)
                failure, output = broken[cause].failure, broken[cause].output
            elif file not in files or "::" not in name or test.rpartition("::")[0] in groups:
                failure, output = unfinished["waiting"], ""
            else:
                continue  # Only pytest can tell a class of tests from a base for them.
            results.append(CaseResult(id=test, failure=failure, output=output, cases=cases))
    # Whatever could not be collected costs at least one test, even if the source showed none.
    return results + [
        CaseResult(id=name, failure=each.failure, output=each.output)
        for name, each in broken.items()
        if name not in charged
    ]


def share_passed(results: list[CaseResult]) -> float:
    passed = sum(each.failure is None for each in results)
    return 100 * passed / sum(each.cases for each in results)


def _without_parameters(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def _holds(collector: str, test: str) -> bool:
    return collector in ("", ".") or test.startswith((f"{collector}::", f"{collector}/"))
