"""The messages of the checking box."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from sandbox.contract import BaseSchema, Message

__all__ = [
    "Change",
    "CommandReport",
    "Failure",
    "FileChange",
    "FindChange",
    "RunCommand",
    "RunPytest",
]

Failure = Literal[
    "assertion", "exception", "import", "syntax", "timeout", "exit", "skipped", "never reported"
]
"""How a test failed. `exit` is one that ended the process."""


class FindChange(Message):
    """Find the Worker's work and make it the tree that checks run in. Answered with `Change`."""

    kind: Literal["find_change"] = "find_change"
    base_tree: str


class FileChange(BaseSchema):
    path: str
    patch: str | None
    """None for a binary file, and for one past the size limits."""


class Change(Message):
    kind: Literal["change"] = "change"
    found_in: str
    files: list[FileChange]
    """Source before data, and small before large."""


class RunCommand(Message):
    kind: Literal["command"] = "command"
    command: str
    timeout_seconds: float


class RunPytest(Message):
    kind: Literal["pytest"] = "pytest"
    folder: str
    """Relative to the box's root. It is removed afterwards."""
    files: list[str]
    timeout_seconds: float
    test_timeout_seconds: float


class CommandReport(Message):
    kind: Literal["report"] = "report"
    exit_code: int | None
    """None when the time ran out."""
    output: str
    tests: dict[str, str] = Field(default_factory=dict)
    """Each test's outcome by its pytest id, and `not collected` for each file that was not."""
