"""The checking box: finding the Worker's work, and running tests and commands against it."""

from __future__ import annotations

import asyncio
import json
import math
import shutil
import time
from pathlib import Path

from sandbox import processes
from sandbox.change import find_change
from sandbox.contract import Layout, Message
from sandbox.contract.checks import CommandReport, FindChange, RunCommand, RunPytest

__all__ = ["Checks"]

_DRIVER = Path(__file__).with_name("pytest_driver.py")


class Checks:
    """Answers the messages of `contract.checks`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._tree = layout.workspace

    async def answer(self, message: Message) -> Message:
        match message:
            case FindChange():
                await processes.run(["chmod", "-R", "u+rX", "."], self._layout.work, 600)
                found = await asyncio.to_thread(find_change, self._layout, message.base_tree)
                change, self._tree = found
                return change
            case RunCommand():
                argv = ["bash", "-c", message.command]
                return await processes.run(argv, self._tree, message.timeout_seconds)
            case RunPytest():
                return await _run_pytest(message, self._layout, self._tree)
        raise ValueError(f"the harness does not answer `{message.kind}`")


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
                raise ChildProcessError(f"pytest did not start:\n{output}")
            report.tests = dict(map(json.loads, outcomes.read_text().split("\n")[:-1]))
            # A test that ends the process fails alone: the driver goes on with those after it.
            before, waiting = waiting, list(report.tests.values()).count("not run")
            if report.exit_code is None or waiting in (0, before):
                return report
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)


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
