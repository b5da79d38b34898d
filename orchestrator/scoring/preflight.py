"""Whether a task can be scored at all, found out before anything is spent.

A box is started only for what the files cannot settle, and its answer is cached by the image.
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Task
from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError
from orchestrator.scoring.calibration import calibrate
from orchestrator.scoring.checking_box import (
    CheckingBox,
    describe_failure,
    open_checking_box,
)
from orchestrator.scoring.checks.hidden_pytest import HiddenPytest
from orchestrator.scoring.harbor import require_scorable
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.solutions import Solution

__all__ = ["preflight"]

_IMAGE_PYTHON = (3, 11)
_ALWAYS_THERE = {
    *("bash", "cat", "cd", "echo", "exit", "false", "git", "grep", "ls", "sleep", "test", "true"),
    *("_pytest", "pytest", "python3"),
}
_PACKAGES = re.compile(
    r"pytest_\w+|aiohttp|attrs?|boto3|bs4|click|cv2|dateutil|django|faker|fastapi|flask|freezegun"
    r"|httpx|hypothesis|jinja2|jsonschema|lxml|matplotlib|mock|numpy|pandas|PIL|playwright|psutil"
    r"|pydantic|pytz|requests|responses|rich|scipy|sklearn|sqlalchemy|torch|typer|yaml"
)
"""Nobody asks a Worker to write these. Of any other name that is missing, it is less sure."""
_PROBE = Path(__file__).with_name("probe.py")
_INSTALL = "To install it, use `sandbox.setup`, or `evaluation.setup` for the checks alone."

log = get_logger(__name__)


async def preflight(plans: Sequence[ScoringPlan], engine: Engine) -> None:
    """Raise a `BenchError` if these plans' checks could not run in this engine's boxes.

    This also measures which tests count, which scoring needs to know.
    """
    for plan in {plan.task.id: plan for plan in plans}.values():
        task = plan.task
        if task.evaluation.verifier and not engine.can_snapshot:
            need = "its tests need a snapshot of the Worker's container, which only Docker takes"
            raise ConfigError(f"`{task.id}` is a Harbor task: {need}.")
        if not task.evaluation.checks:
            continue
        for name in _hidden_by_python(task):
            problem = f"the tests may get Python's own `{name}` in place of the work's {name}.py"
            _warn(task, f"{problem}. Ask for another name.")
        try:
            if task.evaluation.verifier:
                await require_scorable(plan, engine)
            else:
                await _require_tools(plan, engine)
                await calibrate(plan, engine)
        except ConfigError as error:
            raise ConfigError(f"Task `{task.id}` could not be scored. {error}") from error


async def _require_tools(plan: ScoringPlan, engine: Engine) -> None:
    """See that a box has the programs and modules that the checks need."""
    task, pytest_checks = plan.task, _pytest_checks(plan)
    usual = _is_usual(task, engine)
    modules, commands = _doubtful_modules(task, usual=usual), _first_words(task)
    if not (modules or commands or task.evaluation.setup or (pytest_checks and not usual)):
        return
    tests = [check.contents_digest for check in pytest_checks]
    known = [engine.image_id, task.sandbox.env, modules, commands, tests, _PROBE.read_text()]
    passed = folders.cache("preflight") / digest(known)
    # What `evaluation.setup` does depends on the network, and a local box on the machine.
    if passed.exists() and engine.image_id and not task.evaluation.setup:
        return
    warnings = await _probe(plan, engine, modules, commands)
    for warning in warnings:
        _warn(task, warning)
    if not warnings and not (modules and task.repository):
        passed.touch()


def _warn(task: Task, text: str) -> None:
    log.warning("task_doubtful", message=f"Task `{task.id}`: {text}", task=task.id)


def _hidden_by_python(task: Task) -> list[str]:
    """Return the modules that the prompt asks for, and that pytest may have loaded already."""
    imported = {name for c in task.criteria if c.tests for name in c.tests.imports}
    asked = re.findall(r"(?<![\w/.-])(\w+)\.py\b", task.prompt)
    return sorted(imported.intersection(asked, sys.stdlib_module_names))


def _is_usual(task: Task, engine: Engine) -> bool:
    """Tell whether the box has pytest, under the Python that has parsed the tests already."""
    sandbox = task.sandbox
    if any(name == "PATH" or name.startswith("PYTHON") for name in sandbox.env):
        return False
    custom = sandbox.image or sandbox.dockerfile or sandbox.packages or sandbox.setup
    return engine.kind == "local" or (not custom and sys.version_info[:2] == _IMAGE_PYTHON)


def _doubtful_modules(task: Task, *, usual: bool) -> list[str]:
    """Return the tests' imports that neither the work nor the box is sure to provide."""
    names = {name for c in task.criteria if c.tests for name in c.tests.imports} - _ALWAYS_THERE
    names -= sys.stdlib_module_names - {"tkinter"} if usual else set()
    words = f"{task.prompt} {task.brief or ''}"
    known = [task.evaluation.reference, Path(task.repository.url) if task.repository else None]
    roots = [folder / below for folder in known if folder for below in ("", "src")]

    def is_the_works(name: str) -> bool:
        if any((root / name).is_dir() or (root / f"{name}.py").exists() for root in roots):
            return True
        ending = r"(\.py\b|/)" if _is_foreign(task, name) else r"\b"
        return bool(re.search(rf"\b{re.escape(name)}{ending}", words))

    return sorted(name for name in names if not is_the_works(name))


def _is_foreign(task: Task, module: str) -> bool:
    """Tell whether a module that the repository and the reference lack is surely not the work."""
    well_known = module in sys.stdlib_module_names or _PACKAGES.fullmatch(module)
    return bool(well_known or task.evaluation.reference or task.commit)


def _first_words(task: Task) -> list[str]:
    """Return the programs that command criteria start with, if they are looked up on the PATH."""
    starts = (re.match(r"([a-z][\w.+-]*)([ \n;]|$)", c.command or "") for c in task.criteria)
    return sorted({start[1] for start in starts if start} - _ALWAYS_THERE)


async def _probe(
    plan: ScoringPlan, engine: Engine, modules: list[str], commands: list[str]
) -> list[str]:
    """Try the box, and return warnings about what is only likely to go wrong."""
    task, warnings = plan.task, []
    checks = task.evaluation.checks

    def lacks(problem: str, *, sure: bool, first_use: int) -> None:
        # A command that comes earlier may build or install it.
        if sure and not any(each.command for each in checks[:first_use]):
            raise ConfigError(f"{problem} {_INSTALL}")
        warnings.append(f"{problem} Unless something provides it, every run will fail on that.")

    async with open_checking_box(engine, task) as box:
        if task.evaluation.setup or (modules and task.repository):
            await box.lay(await asyncio.to_thread(plan.control))
            await _set_up(task, box)
        else:
            await box.lay(Solution(None))
        for name in commands:
            if (await box.run(f"command -v {name}")).exit_code != 0:
                place = next(n for n, c in enumerate(checks) if (c.command or "").startswith(name))
                lacks(f"The image has no command `{name}`.", sure=True, first_use=place)
        for name in await _probe_python(plan, box, modules):
            place = next(n for n, c in enumerate(checks) if c.tests and name in c.tests.imports)
            problem = f"Its tests need the module `{name}`, which the image lacks."
            problem += f" If the Worker is to write it, name {name}.py in the prompt."
            lacks(problem, sure=_is_foreign(task, name), first_use=place)
    return warnings


async def _set_up(task: Task, box: CheckingBox) -> None:
    ran = await box.set_up(task.evaluation.setup)
    if ran and ran[-1].exit_code != 0:
        work = (
            "the reference"
            if task.evaluation.reference or task.commit
            else "the untouched workspace"
        )
        lines = [
            f"`evaluation.setup` fails on {work}, so no failure of it could be blamed on a run."
            " If it needs a file that the Worker writes, give a `reference`, or test for the file.",
            describe_failure(ran[-1]),
            box.egress.advice,
        ]
        raise ConfigError("\n".join(filter(None, lines)))


async def _probe_python(plan: ScoringPlan, box: CheckingBox, modules: list[str]) -> list[str]:
    """Require a Python that can run the tests, and return the modules that it lacks."""
    checks = _pytest_checks(plan)
    if not checks:
        return []
    for check in checks:
        await box.upload(check.archive)
    files = [path for check in checks for path in check.test_files]
    ran = await box.python(_PROBE.read_text(), json.dumps(modules), files)
    if ran.exit_code == 127:
        raise ConfigError(f"The image has no `python3` to run the hidden tests with. {_INSTALL}")
    if ran.exit_code != 0:
        raise ConfigError(ran.output.strip()[-2000:] or "The image's `python3` failed.")
    return [name for name in modules if f"lacks {name}" in ran.output.splitlines()]


def _pytest_checks(plan: ScoringPlan) -> list[HiddenPytest]:
    return [check for check in plan.checks if isinstance(check, HiddenPytest)]
