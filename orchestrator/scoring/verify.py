"""Showing that a task's checks tell right work from wrong, with no model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError, ScoringError
from orchestrator.scoring.calibration import calibrate
from orchestrator.scoring.checking_box import describe_failure, open_checking_box
from orchestrator.scoring.harbor import check_solution, own_solution
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.pool import run_concurrently
from orchestrator.scoring.solutions import Solution
from orchestrator.store.details import CriterionDetails

__all__ = ["Trial", "plan_trials", "run_trials"]

MAX_NAMED = 5


@dataclass
class Trial:
    """One solution, tried against one task's tests and commands."""

    plan: ScoringPlan
    engine: Engine
    name: str
    solution: Solution | None
    should_pass: bool = False
    score: float | None = None
    """Over the test and command criteria alone."""
    failures: str = ""
    """How many tests failed, by kind."""
    problem: str | None = None
    """None if it did as it should."""

    async def run(self) -> None:
        if self.solution is None:
            self.problem = "There is no `evaluation.reference` to show that the task can be passed."
            return
        try:
            results, advice = await self._check(self.solution)
        except (ConfigError, ScoringError) as error:
            self.problem = str(error)
            return
        if total := sum(each.weight for each in results):
            self.score = round(sum(each.weight * (each.score or 0) for each in results) / total, 6)
        self.failures = _count_failures(results)
        if self.should_pass and self.failures:
            lines = [line for result in results for line in _explain(result)]
            self.problem = "\n".join(filter(None, ["It should pass.", *lines, advice]))
        elif not self.should_pass and not self.failures:
            self.problem = "It passes every check, and should not."

    async def _check(self, solution: Solution) -> tuple[list[CriterionDetails], str | None]:
        """Return each check's result, and advice on the hosts that the checks were refused."""
        task = self.plan.task
        async with open_checking_box(self.engine, task) as box:
            if task.evaluation.verifier:
                result = await check_solution(self.plan, self.engine, box, solution)
                return [result], box.egress.advice
            await box.lay(solution)
            ran = await box.set_up(task.evaluation.setup)
            if self.should_pass and ran and ran[-1].exit_code != 0:
                lines = [describe_failure(ran[-1]), box.egress.advice]
                raise ScoringError("\n".join(filter(None, lines)))
            results = []
            for check in self.plan.checks:
                results.append(await check.run(box))
                await box.end_processes()
            return results, box.egress.advice


def plan_trials(plan: ScoringPlan, engine: Engine) -> list[Trial]:
    """Return the trials of a task: its reference, the untouched workspace, each wrong solution."""
    evaluation, start, control = plan.task.evaluation, plan.untouched(), plan.control()

    def wrong(path: Path) -> Solution:
        if path.is_dir():
            return start.with_folder(path, plan.scratch)
        return control.with_patch(path)

    reference = control if plan.inputs.reference else own_solution(plan)
    return [
        Trial(plan, engine, "reference", reference, should_pass=True),
        Trial(plan, engine, "untouched", start),
        *(Trial(plan, engine, path.name, wrong(path)) for path in evaluation.wrong),
    ]


async def run_trials(trials: Sequence[Trial], jobs: int, ended: Callable[[Trial], None]) -> None:
    """Run each trial in a fresh box, as a run's checks would."""

    async def calibrate_task(reference: Trial) -> None:
        try:
            await calibrate(reference.plan, reference.engine)
        except ConfigError as error:
            reference.problem = str(error)

    async def run(trial: Trial) -> None:
        if trial.plan.task.id not in uncalibrated:
            await trial.run()
        elif not trial.problem:
            trial.problem = "It was not tried, since the tests that count could not be measured."
        ended(trial)

    references = [trial for trial in trials if trial.should_pass]
    await run_concurrently(references, jobs, calibrate_task)
    uncalibrated = {trial.plan.task.id for trial in references if trial.problem}
    await run_concurrently(trials, jobs, run)


def _count_failures(results: list[CriterionDetails]) -> str:
    kinds: Counter[str] = Counter()
    for result in results:
        if not result.tests and result.score != 100:
            kinds["command"] += 1
        for test in result.tests:
            if test.failure:
                kinds[test.failure] += test.cases
    return ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())


def _explain(result: CriterionDetails) -> Iterator[str]:
    failed = [test for test in result.tests if test.failure]
    if failed:
        yield from (f"{test.id}: {test.failure}" for test in failed[:MAX_NAMED])
        yield f"and {len(failed) - MAX_NAMED} more" if len(failed) > MAX_NAMED else ""
        yield failed[0].output
    elif result.ran and result.score != 100:
        yield describe_failure(result.ran)
