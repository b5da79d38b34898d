"""Measuring which tests count for a task, once and before anything is spent."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import PurePosixPath

from structlog import get_logger

from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError, ScoringError
from orchestrator.scoring.checking_box import CheckingBox, describe_failure, open_checking_box
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.checks.hidden_pytest import HiddenPytest
from orchestrator.scoring.checks.project_tests import Observation, ProjectTests
from orchestrator.scoring.checks.pytest_outcomes import MeasuredCases, measure_cases
from orchestrator.scoring.measured import measured_once
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.project_tests.counting import (
    CountedTests,
    Report,
    count_with_reference,
    count_without_reference,
    has_run,
)
from orchestrator.scoring.solutions import Solution
from orchestrator.units import duration, some_of

__all__ = ["NothingToFixError", "calibrate"]

REPEATS = 3
"""A test whose result varies over this many runs is left out."""

log = get_logger(__name__)


class NothingToFixError(ConfigError):
    """The tests run, but the reference makes none of them pass."""


async def calibrate(plan: ScoringPlan, engine: Engine, *, quiet: bool = False) -> None:
    """Tell each check that runs tests which of them count. The answer is cached by content.

    Args:
        quiet: Whether to keep from the user what is measured, and which tests are left out.

    Raises:
        ConfigError: If the tests do not work, or none of them counts.
    """
    task = plan.task.id
    announcement = None if quiet else f"Measuring which tests count for `{task}`"
    for check in plan.checks:
        if isinstance(check, ProjectTests) and not check.counted:
            count = _Measurement(plan, check, engine).count
            check.counted = await measured_once(
                plan, check, engine, CountedTests, count, announcement
            )
            if not quiet:
                _announce(task, check.counted)
        elif isinstance(check, HiddenPytest) and check.needs_measuring:
            measure = partial(_measure_hidden_tests, plan, check, engine)
            check.measured = await measured_once(
                plan, check, engine, MeasuredCases, measure, announcement
            )
            if not quiet:
                _warn_of_tests(task, check.measured.left_out, check.measured.failed)


def _announce(task: str, counted: CountedTests) -> None:
    to_fix, to_keep = len(counted.to_fix) + len(counted.unloaded), len(counted.to_keep)
    message = f"Task `{task}` has {to_fix} test(s) to fix and {to_keep} to keep."
    log.info("tests_counted", message=message, task=task, to_fix=to_fix, to_keep=to_keep)
    _warn_of_tests(task, counted.left_out, failed=[])


def _warn_of_tests(task: str, left_out: dict[str, str], failed: list[str]) -> None:
    for reason in dict.fromkeys(left_out.values()):
        tests = [test for test, why in left_out.items() if why == reason]
        message = f"Task `{task}`: a test is left out if {reason}: {some_of(tests)}."
        log.warning("tests_left_out", message=message, task=task, count=len(tests))
    if failed:
        message = f"Task `{task}`: these tests count, but fail on the reference: {some_of(failed)}."
        log.warning("reference_fails", message=message, task=task, count=len(failed))


@asynccontextmanager
async def _box_ready_for(
    plan: ScoringPlan, check: Check, engine: Engine, solution: Solution
) -> AsyncIterator[CheckingBox]:
    """Yield a fresh box that holds a solution, as a check would find it in a run's scoring."""
    async with open_checking_box(engine, plan.task) as box:
        await box.lay(solution)
        await box.set_up(plan.task.evaluation.setup)
        for earlier in plan.checks[: plan.checks.index(check)]:  # It may build what this needs.
            if earlier.criterion.command and not earlier.criterion.report:
                await earlier.run(box)
                await box.end_processes()
        yield box


async def _measure_hidden_tests(
    plan: ScoringPlan, check: HiddenPytest, engine: Engine
) -> MeasuredCases:
    """Run hidden tests on the reference. With none, only count their cases."""
    on_reference = plan.inputs.reference is not None
    async with _box_ready_for(plan, check, engine, await asyncio.to_thread(plan.control)) as box:
        try:
            report = await check.observe(box, count_only=not on_reference)
        except ScoringError as error:
            if on_reference:
                raise ConfigError(str(error)) from error
            return MeasuredCases()  # A `conftest.py` may need more of the work than a stand-in.
    measured = measure_cases(report, on_reference=on_reference)
    if measured.left_out and not (measured.failed or any(measured.by_file.values())):
        reason = report.tests[next(iter(measured.left_out))].output
        name = check.criterion.name
        raise ConfigError(f"Every test of `{name}` is skipped on the reference.\n{reason}")
    return measured


class _Measurement:
    """Runs one check's command on the reference and at the start, each time in a fresh box."""

    def __init__(self, plan: ScoringPlan, check: ProjectTests, engine: Engine) -> None:
        self._plan = plan
        self._check = check
        self._engine = engine

    async def count(self) -> CountedTests:
        if self._plan.inputs.reference:
            return await self._count_with_reference()
        return await self._count_without_reference()

    async def _count_with_reference(self) -> CountedTests:
        reference = await asyncio.to_thread(self._plan.control)
        references, untouched = [await self._observe_reference(reference)], self._plan.untouched()
        first_start = await self._observe(untouched)
        if first_start.ran.exit_code is None:
            self._warn_of_hanging_tests()
        starts, bare = [first_start.report], {}
        if not all(has_run(starts[0], test) for test in references[0].report):
            bare = (await self._observe(untouched, overlay=False)).report
        self._sort(references, starts, bare)  # The repeats can only leave tests out.
        references += [await self._observe_reference(reference) for _ in range(REPEATS - 1)]
        # A test that failed by chance would be one to fix, which doing nothing can earn.
        starts.append((await self._observe(untouched)).report)
        return self._sort(references, starts, bare)

    def _warn_of_hanging_tests(self) -> None:
        """Explain a long wait. The task is still valid, since its reference may mend the hang."""
        task, limit = self._plan.task.id, duration(self._check.criterion.timeout_seconds)
        message = (
            f"Task `{task}`: its tests hang at the start, and were stopped after {limit}. bench"
            " waits as long again to confirm that, and for each run that does not mend it. To wait"
            " less, lower the criterion's `timeout_seconds`."
        )
        log.warning("tests_hang_at_start", message=message, task=task)

    def _sort(
        self, references: list[Observation], starts: Sequence[Report], bare: Report
    ) -> CountedTests:
        counted = count_with_reference([each.report for each in references], starts, bare)
        self._leave_out_tests_in_source(counted, known=[*starts[0], *bare])
        if not counted.to_fix:
            raise self._nothing_to_fix(counted, references[-1])
        return counted

    async def _observe_reference(self, reference: Solution) -> Observation:
        seen = await self._observe(reference)
        self._require_working_runner(seen, "on the reference")
        return seen

    async def _count_without_reference(self) -> CountedTests:
        start = self._plan.untouched()
        starts = [await self._observe(start) for _ in range(REPEATS)]
        bare = {}
        if any(entry.kind == "load error" for entry in starts[0].report.values()):
            seen = await self._observe(start, overlay=False)
            bare = seen.report
            if starts[0].problem:  # The overlay may need code that the Worker is to write.
                self._require_working_runner(seen, "at the start")
        else:
            self._require_working_runner(starts[0], "at the start")
        counted = count_without_reference([each.report for each in starts], bare)
        if not (counted.to_fix or counted.unloaded):
            raise self._refusal(
                "has no test to fix: none fails at the start. Add the tests for the change with"
                " `overlay`, or remove `report` to require only that the command succeeds."
            )
        return counted

    async def _observe(self, solution: Solution, *, overlay: bool = True) -> Observation:
        check = self._check
        async with _box_ready_for(self._plan, check, self._engine, solution) as box:
            async with AsyncExitStack() as stack:
                if overlay:
                    await stack.enter_async_context(check.overlay.laid(box))
                seen = await check.observe(box)
            seen.ran.output = "\n".join(filter(None, [seen.ran.output, box.egress.advice]))
            return seen

    def _require_working_runner(self, seen: Observation, where: str) -> None:
        failures = [each for each in seen.report.values() if each.has_failed]
        if seen.ran.exit_code is None:
            problem = "it did not end. Raise `timeout_seconds`"
        elif seen.problem:
            problem = seen.problem
        elif seen.ran.exit_code and not failures:
            problem = "it failed, though no test did"
        else:
            return
        raise self._refusal(
            f"has a test command that does not work {where}: {problem}. The checks have"
            f" `sandbox.network` and what `sandbox.setup` installed.\n{describe_failure(seen.ran)}"
        )

    def _leave_out_tests_in_source(self, counted: CountedTests, known: Iterable[str]) -> None:
        """Leave out new tests in the reference's source, such as doctests: no Worker gets them."""
        reference, overlay = self._plan.inputs.reference, self._check.overlay
        assert reference
        sources = [overlay.paths.in_project(n) for n in reference.files if not overlay.holds(n)]
        prefixes = tuple(prefix for source in sources for prefix in _test_id_prefixes(source))
        for test in sorted(set(counted.to_fix).difference(known)):
            if test.startswith(prefixes):
                counted.to_fix.remove(test)
                counted.left_out[test] = "it comes with the reference's source, not the overlay"

    def _nothing_to_fix(self, counted: CountedTests, reference: Observation) -> ConfigError:
        if failed := [e for e in reference.report.values() if e.has_failed]:
            names = some_of([each.id for each in failed])
            cause = f"These fail on the reference: {names}.\n{failed[0].output}"
        else:
            cause = (
                f"All {len(counted.to_keep)} pass at the start. Check that the command runs the new"
                " tests, that `test_paths` or `overlay` holds them and none of the solution, and"
                " that they import the work and no installed copy of the project."
            )
        refusal = self._refusal(
            f"has no test to fix: none passes on the reference and not at the start. {cause}"
        )
        does_not_load = any(each.kind == "load error" for each in failed)
        return refusal if does_not_load else NothingToFixError(str(refusal))

    def _refusal(self, problem: str) -> ConfigError:
        return ConfigError(f"The criterion `{self._check.criterion.name}` {problem}".strip())


def _test_id_prefixes(path: str) -> list[str]:
    """Return how the ids of the tests in a file begin, under Cargo and under pytest."""
    module = ".".join(PurePosixPath(path).with_suffix("").parts)
    in_python = [f"{module}::", f"{module}."] if path.endswith(".py") else []
    return [f"{path}::", f"{path} - ", f"{path} #", *in_python]
