"""The messages of the checking box."""

from __future__ import annotations

from typing import Literal

from msgspec import field

from sandbox.contract import Message, Part

__all__ = [
    "MAX_REPORT_BYTES",
    "MAX_TEXT_BYTES",
    "PAPERS_FOLDER",
    "ApplyPatch",
    "Change",
    "CommandReport",
    "DeleteFiles",
    "EndWorker",
    "Entrypoint",
    "Failure",
    "FileChange",
    "FindChange",
    "FinishSolution",
    "LayOverlay",
    "LiftOverlay",
    "ListTouched",
    "MoveWork",
    "Outcome",
    "ReadFiles",
    "ReadVersions",
    "RestoreWork",
    "RunCommand",
    "RunPytest",
    "RunPython",
    "RunTests",
    "Servers",
    "TestReports",
    "Texts",
    "Touched",
    "Versions",
]

MAX_REPORT_BYTES = 20 << 20
"""For all the reports of one test command."""
MAX_TEXT_BYTES = 200_000
"""For one file, or its patch."""
PAPERS_FOLDER = ".bench"
"""Beside the workspace: plan mode's `plans/`, and the documents that a person `submitted/`."""

Failure = Literal[
    "assertion", "exception", "import", "syntax", "timeout", "exit", "skipped", "never reported"
]
"""How a test failed. `exit` is one that ended the process."""


class Entrypoint(Message):
    """Start the image's ENTRYPOINT, as Harbor does. Answered with `CommandReport`.

    The exit code there is 0 once it is ready, and None if it never became healthy.
    """

    argv: list[str]
    folder: str
    health_check: str | None
    """The image's HEALTHCHECK, as a shell command."""


class EndWorker(Message):
    """End Claude Code, and leave its background programs running. Answered with `Servers`."""


class Servers(Message):
    """Where programs in the box wait for connections."""

    ports: list[int]
    socket_files: list[str]


class RestoreWork(Message):
    """Merge a run's unpacked archive into the start. Answered with `Done`."""


class DeleteFiles(Message):
    """Delete files of the workspace. Answered with `Done`."""

    paths: list[str]


class FinishSolution(Message):
    """Take the files that were laid over the start as the work. Answered with `Done`."""

    base_tree: str


class FindChange(Message):
    """Find the Worker's work and bring it to the workspace. Answered with `Change`."""

    base_tree: str
    named: list[str] = field(default_factory=list)
    """The names and paths of files that the task mentions, in lower case."""
    old_branch_trees: list[str] = field(default_factory=list)
    """A branch that still has one of these trees was made by set-up, and holds no work."""


class FileChange(Part):
    path: str
    patch: str | None
    """None for a binary file, and for one past the size limits."""
    added: int | None = None
    removed: int | None = None
    """Lines. None for a binary file."""
    status: Literal["new", "changed", "deleted"] = "changed"
    is_source: bool = True
    """False for data, build output and documents other than the README."""


class Change(Message):
    found_in: str
    files: list[FileChange]
    """The most relevant first: source before data, and a file on its own before one of a crowd."""
    searched: list[str] = field(default_factory=list)
    """Every place where the work was looked for, named as in `found_in`."""
    ignored: dict[str, str] = field(default_factory=dict)
    """The new files and folders that are no part of the change, and why."""
    elsewhere: list[str] = field(default_factory=list)
    """The files in `PAPERS_FOLDER`, and those that were changed in the other worktrees only."""
    notes: list[str] = field(default_factory=list)


class ReadFiles(Message):
    """Read files that the `Change` names. Answered with `Texts`."""

    paths: list[str]


class Texts(Message):
    by_path: dict[str, str]
    """Without what is too large, or no regular file of the work's."""


class ApplyPatch(Message):
    """Apply a patch to the workspace. Answered with `CommandReport`."""

    patch: str


class MoveWork(Message):
    """Make a folder of the image hold the work, and run checks there. Answered with `Done`."""

    workdir: str


class ListTouched(Message):
    """Answered with `Touched`."""


class Touched(Message):
    paths: list[str]
    """The files that the work added, changed or deleted, whether git ignores them or not."""


class ReadVersions(Message):
    """Read one file as it was at the start, and as it is in the work. Answered with `Versions`."""

    path: str


class Versions(Message):
    start: bytes | None
    work: bytes | None
    """None if there is no such regular file, or it is too large."""


class LayOverlay(Message):
    """Replace files of the work until `LiftOverlay`. Answered with `Done`."""

    folder: str
    """Files to lay over the workspace. The folder is relative to the box's root."""
    restore: list[str]
    """Files to make as they were at the start. Those that are new are removed."""
    remove: list[str]


class LiftOverlay(Message):
    """Put back the files of the work that the overlay replaced. Answered with `Done`."""


class RunTests(Message):
    """Run a project's test command. Answered with `TestReports`."""

    command: str
    timeout_seconds: float
    report_glob: str | None
    """The JUnit files that the command writes. With None, its output is the report."""


class TestReports(Message):
    exit_code: int | None
    """None when the time ran out."""
    output: str
    """The start and the end of what the command printed."""
    reports: list[bytes] | None
    """None if they are over `MAX_REPORT_BYTES`."""
    folder: str
    """Where the command ran. Some runners put it into the names of tests."""


class RunCommand(Message):
    command: str
    timeout_seconds: float


class RunPython(Message):
    source: str
    argument: str
    files: list[str]
    """Further arguments, relative to the box's root."""


class RunPytest(Message):
    folder: str
    """Relative to the box's root. It is removed afterwards."""
    files: list[str]
    timeout_seconds: float
    test_timeout_seconds: float
    count_only: bool = False
    """Whether to only collect the tests, with stand-ins for the modules that are missing."""


class Outcome(Part):
    state: Literal["deselected", "waiting", "started", "ended", "not collected"]
    failure: Failure | None = None
    output: str = ""


class CommandReport(Message):
    exit_code: int | None
    """None when the time ran out."""
    output: str
    tests: dict[str, Outcome] = field(default_factory=dict)
    """By pytest id: each test, and each file or class not collected. The empty id is all."""
    problem: str | None = None
    """Why the tests could not be run, through no fault of the work's."""
