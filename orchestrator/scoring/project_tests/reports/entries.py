"""What the readers of all report formats return."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

__all__ = ["Reported", "Status", "with_subtests"]

Status = Literal["passed", "failed", "error", "not started", "skipped"]
"""A test is `not started` if its set-up failed."""


@dataclass(frozen=True)
class Reported:
    """One entry of a report."""

    id: str
    status: Status
    output: str = ""
    kind: Literal["test", "group", "load error"] = "test"
    """A group is a test that has subtests, which are counted in its place. A load error stands for
    the tests of a file or a package that did not compile, did not import or ended early. Their ids
    usually start with its id."""

    @property
    def has_failed(self) -> bool:
        return self.status not in ("passed", "skipped")


def with_subtests(test: Reported, subtests: list[Reported]) -> list[Reported]:
    """Return a test and its subtests. A failure of the test's own is charged to the subtests."""
    if not subtests:
        return [test]
    if test.status == "failed" and not any(each.status == "failed" for each in subtests):
        subtests = [replace(each, status="failed", output=test.output) for each in subtests]
    return [*subtests, replace(test, kind="group")]
