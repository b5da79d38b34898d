"""The checking box: finding the Worker's work, and running tests and commands against it."""

from __future__ import annotations

import asyncio
import json
import math
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandbox import processes
from sandbox.change import find_change
from sandbox.contract import Done, Layout, Message
from sandbox.contract.checks import (
    MAX_TEXT_BYTES,
    ApplyPatch,
    CommandReport,
    FindChange,
    MoveWork,
    Outcome,
    ReadFiles,
    RunCommand,
    RunPytest,
    RunPython,
    Texts,
)
from sandbox.files import mirror
from sandbox.git import git

__all__ = ["Checks"]

MAX_READ_BYTES = 2 << 20
MAX_TEST_OUTPUT = 2 << 20

_DRIVER = Path(__file__).with_name("pytest_driver.py")


class Checks:
    """Answers the messages of `contract.checks`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tree = layout.workspace
        self._places: dict[str, Path] = {}

    async def answer(self, message: Message) -> Message:
        match message:
            case FindChange():
                await processes.run(["chmod", "-R", "u+rX", "."], self._layout.work, 600)
                found = await asyncio.to_thread(find_change, self._layout, message.base_tree)
                change, self._tree, self._places = found
                return change
            case ReadFiles():
                return Texts(by_path=dict(self._read(message.paths)))
            case ApplyPatch():
                try:
                    git(self._tree, "apply", "--whitespace=nowarn", stdin=message.patch.encode())
                except ChildProcessError as error:
                    return CommandReport(exit_code=1, output=str(error)[-2000:])
                return CommandReport(exit_code=0, output="")
            case MoveWork():
                await asyncio.to_thread(self._move, Path(message.workdir))
                return Done()
            case RunCommand():
                argv = ["bash", "-c", message.command]
                return await processes.run(argv, self._tree, message.timeout_seconds)
            case RunPython():
                files = [str(self._layout.root / name) for name in message.files]
                # Through bash, so that a missing Python is exit code 127.
                argv = ["bash", "-c", 'python3 -c "$0" "$@"', message.source, message.argument]
                argv += files
                return await processes.run(argv, self._tree, 120)
            case RunPytest():
                try:
                    return await _run_pytest(message, self._layout, self._tree)
                except ChildProcessError as error:
                    return CommandReport(exit_code=1, output="", problem=str(error))
        raise ValueError(f"the harness does not answer `{message.kind}`")

    def _move(self, workdir: Path) -> None:
        """Leave nothing of the image's copy, which a check could find in place of the work."""
        mirror(self._tree, workdir)
        self._tree = workdir

    def _read(self, paths: list[str]) -> Iterator[tuple[str, str]]:
        room = MAX_READ_BYTES
        for path in paths:
            # Under `--local` a link could lead to any file of the host's.
            with suppress(KeyError, OSError):
                status = self._places[path].lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size <= min(room, MAX_TEXT_BYTES):
                    room -= status.st_size
                    yield path, self._places[path].read_text("utf-8-sig", errors="replace")


async def _run_pytest(order: RunPytest, layout: Layout, tree: Path) -> CommandReport:
    """Run the tests with the task's Python, in `tree`.

    Raises:
        ChildProcessError: If the result may not be the Worker's doing.
    """
    folder = layout.root / order.folder
    # Stops pytest's search for a configuration here, unless the tests bring their own.
    (folder.parent / "pytest.ini").write_text("[pytest]\n")
    outcomes = folder.parent / "outcomes.jsonl"
    argv = ["python3", str(_DRIVER), str(outcomes), str(order.test_timeout_seconds)]
    argv += [f"--rootdir={folder}", f"--confcutdir={folder}"]
    argv += [str(folder / name) for name in order.files]
    deadline, output, waiting = time.monotonic() + order.timeout_seconds, "", math.inf
    try:
        _require_no_shadowing(folder, tree, order.files)
        while True:
            report = await processes.run(argv, tree, deadline - time.monotonic())
            report.output = output = (output + report.output)[-processes.OUTPUT_BYTES :]
            if not outcomes.exists():
                raise ChildProcessError(f"pytest did not start:\n{output[-2000:]}")
            report.tests = _read_outcomes(outcomes)
            # A test that ends the process fails alone: the driver goes on with those after it.
            before = waiting
            waiting = sum(each.state == "waiting" for each in report.tests.values())
            if report.exit_code is None or waiting in (0, before):
                return report
    except FileNotFoundError as error:
        raise ChildProcessError(f"pytest did not start: {error}") from error
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)


def _read_outcomes(path: Path) -> dict[str, Outcome]:
    latest = dict(map(json.loads, path.read_text().split("\n")[:-1]))
    tests, room = {test: Outcome(**fields) for test, fields in latest.items()}, MAX_TEST_OUTPUT
    for outcome in sorted(tests.values(), key=lambda each: each.failure is None):
        outcome.output = outcome.output[:room]
        room -= len(outcome.output)
    return tests


def _require_no_shadowing(folder: Path, tree: Path, test_files: list[str]) -> None:
    """Refuse to test a module beside the tests, such as a solution, in place of the Worker's."""
    importable = {(folder / name).parent for name in test_files}
    for place in (each for each in importable if not (each / "__init__.py").exists()):
        for module in [*place.glob("*.py"), *place.glob("*/__init__.py")]:
            name = module.relative_to(place)
            if name.name == "conftest.py" or str(module.relative_to(folder)) in test_files:
                continue
            for theirs in (tree / name, tree / "src" / name):
                if theirs.is_file() and theirs.read_bytes() != module.read_bytes():
                    problem = f"{name} beside the hidden tests hides the work's module of that name"
                    raise ChildProcessError(f"{problem}. Move or rename it.")
