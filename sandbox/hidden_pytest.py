"""Running hidden pytest files against the work, through `pytest_driver.py`."""

from __future__ import annotations

import json
import math
import shutil
from pathlib import Path

from sandbox import processes
from sandbox.contract import Layout
from sandbox.contract.checks import CommandReport, Outcome, RunPytest
from sandbox.pauses import now

__all__ = ["run_pytest"]

MAX_TEST_OUTPUT = 2 << 20

_DRIVER = Path(__file__).with_name("pytest_driver.py")


async def run_pytest(request: RunPytest, layout: Layout, tree: Path) -> CommandReport:
    """Run the tests with the task's Python, in `tree`.

    Raises:
        ChildProcessError: If the result may not be the Worker's doing.
    """
    folder = layout.root / request.folder
    # Stops pytest's search for a configuration here, unless the tests bring their own.
    (folder.parent / "pytest.ini").write_text("[pytest]\n")
    outcomes = folder.parent / "outcomes.jsonl"
    argv = ["python3", str(_DRIVER), str(outcomes), str(request.test_timeout_seconds)]
    argv += [f"--rootdir={folder}", f"--confcutdir={folder}"]
    argv += ["--collect-only"] if request.count_only else []
    argv += [str(folder / name) for name in request.files]
    deadline, output, waiting = now() + request.timeout_seconds, "", math.inf
    try:
        _require_no_shadowing(folder, tree, request.files)
        while True:
            report = await processes.run(argv, tree, deadline - now())
            report.output = output = (output + report.output)[-processes.OUTPUT_BYTES :]
            if not outcomes.exists():
                raise ChildProcessError(f"pytest did not start:\n{output[-2000:]}")
            report.tests = _read_outcomes(outcomes)
            # A test that ends the process fails alone: the driver goes on with those after it.
            before = waiting
            waiting = sum(each.state == "waiting" for each in report.tests.values())
            if request.count_only or report.exit_code is None or waiting in (0, before):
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
