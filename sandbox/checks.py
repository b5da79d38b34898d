"""Running hidden tests against the Worker's work, in the checking box."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from sandbox import processes
from sandbox.contract import CommandReport, Layout, RunPytest

__all__ = ["run_pytest"]

_DRIVER = Path(__file__).with_name("pytest_driver.py")


async def run_pytest(order: RunPytest, layout: Layout, tree: Path) -> CommandReport:
    """Run the tests with the task's Python, in `tree`.

    Raises:
        ChildProcessError: If pytest did not get as far as the tests, which is not the Worker's
            doing.
    """
    folder = layout.root / order.folder
    # Stops pytest's search for a configuration here, unless the tests bring their own.
    (folder.parent / "pytest.ini").write_text("[pytest]\n")
    outcomes = folder.parent / "outcomes.jsonl"
    argv = ["python3", str(_DRIVER), str(outcomes), str(order.test_timeout_seconds)]
    argv += [f"--rootdir={folder}", f"--confcutdir={folder}"]
    argv += [str(folder / name) for name in order.files]
    try:
        report = await processes.run(argv, tree, order.timeout_seconds)
        if not outcomes.exists():
            raise ChildProcessError(f"pytest did not start:\n{report.output}")
        whole_lines = outcomes.read_text().split("\n")[:-1]
        report.tests = dict(json.loads(line) for line in whole_lines)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)
    return report
