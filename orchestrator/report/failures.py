"""Renders the failed tests and criteria for a terminal and as Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestrator.analysis.failures import Failure
from orchestrator.report import markdown
from orchestrator.report.tables import print_lines
from orchestrator.units import some_of, task_name

__all__ = ["as_markdown", "counts", "print_failures", "subject"]

MAX_LISTED = 15
_TITLE = "What failed"


def subject(failure: Failure) -> str:
    tests = f": {some_of(failure.tests, 3)}" if failure.tests else ""
    return f"{task_name(failure.task)}, {failure.criterion}{tests}"


def counts(failure: Failure) -> str:
    shares = failure.baselines.items()
    return ", ".join(f"{each.failed} of {each.runs} in {key}" for key, each in shares)


def print_failures(failures: Sequence[Failure]) -> None:
    if failures:
        print_lines(["", f"{_TITLE}, with what sets a candidate back first:"])
    for each in failures[:MAX_LISTED]:
        facts = [each.message, f"Runs that fail so: {counts(each)}", f"bench show {each.run_id}"]
        print_lines(["", subject(each), *(f"  {fact}" for fact in facts)])
    if len(failures) > MAX_LISTED:
        print_lines(["", _more(failures)])


def as_markdown(failures: Sequence[Failure]) -> Iterator[str]:
    if failures:
        rows = [[subject(f), f.message, counts(f), f.run_id] for f in failures[:MAX_LISTED]]
        yield f"## {_TITLE}"
        yield markdown.table(["task, criterion and test", "message", "runs", "example"], rows)
    if len(failures) > MAX_LISTED:
        yield _more(failures)


def _more(failures: Sequence[Failure]) -> str:
    return f"{len(failures) - MAX_LISTED} more are in the report's page and in the JSON."
