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
        ChildProcessError: If the result may not be the Worker's doing.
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
        if set(report.tests.values()) != {"passed"}:
            _require_no_shadowing(folder, tree, order.files)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)
    return report


def _require_no_shadowing(folder: Path, tree: Path, test_files: list[str]) -> None:
    if (folder / "__init__.py").exists():  # Then its modules go by the package's name.
        return
    for helper in folder.glob("*.py"):
        is_helper = helper.name not in (*test_files, "conftest.py")
        if is_helper and any((root / helper.name).exists() for root in (tree, tree / "src")):
            problem = f"the hidden tests' {helper.name} hides the work's module of that name"
            raise ChildProcessError(f"{problem}, and tests failed. Rename it.")
