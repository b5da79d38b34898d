"""The reasons why a commit is no task."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

__all__ = ["Reason", "Rejection"]


class Reason(StrEnum):
    """The reasons, in the order in which the funnel shows them."""

    NO_PARENT = "has no parent to start at"
    IN_PULL_REQUEST = "is part of a merged pull request"
    REVERT = "is a revert"
    REVERTED = "was reverted later"
    VERSION_BUMP = "is a version bump"
    FORMATTING = "changes only formatting or a version number"
    GENERATED = "changes generated files"
    NO_SOURCE = "changes no source"
    NO_TESTS = "changes no tests"
    TOO_LARGE = "is too large for one run"
    INLINE_TESTS = "has inline tests that cannot be separated from the source"
    NO_MESSAGE = "has no message to make a prompt of"
    REMOVED = "was removed from the file"
    MINED_ON_BRANCH = "merges a commit that was mined before"
    NO_TOOLCHAIN = "has no known toolchain or test runner"
    NO_CHECKOUT = "could not be checked out"
    INSTALL_FAILS = "its dependencies could not be installed"
    TESTS_DO_NOT_RUN = "its tests do not run"
    NOTHING_TO_FIX = "no test fails before it and reliably passes after it"


@dataclass(frozen=True)
class Rejection:
    commit: str
    reason: Reason
    detail: str = ""
    """The message of the install or the test command, if either is the cause."""
