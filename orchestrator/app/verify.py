"""Showing what each workflow loads, and that each task's checks tell right from wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.app.engines import open_engines
from orchestrator.batch.plan import plan_cells
from orchestrator.batch.readiness import try_workflows
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.interrupts import run_interruptibly
from orchestrator.run.trial import WorkflowTrial
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.scoring.verify import Trial, plan_trials, run_trials
from orchestrator.store.results import Results

__all__ = ["verify"]

log = get_logger(__name__)


def verify(
    benchmark: Benchmark,
    engine: str | None,
    jobs: int,
    on_workflows: Callable[[list[WorkflowTrial]], None],
    on_trial: Callable[[Trial], None],
) -> tuple[list[WorkflowTrial], list[Trial]]:
    """Try the workflows and then the known solutions of a benchmark. No model is called."""
    engines = open_engines(benchmark, engine)
    started = _try_workflows(benchmark, engines, jobs)
    on_workflows(started)
    if any(task.evaluation.checks for task in benchmark.tasks):
        return started, _try_solutions(benchmark, engines, jobs, on_trial)
    if not started:
        raise ConfigError("--verify: no criterion has `tests` or a `command`.")
    return started, []


def _try_workflows(benchmark: Benchmark, engines: Engines, jobs: int) -> list[WorkflowTrial]:
    results = Results(Path("results"), benchmark.name, scripted=False)
    trials: list[WorkflowTrial] = []
    with folders.scratch("inputs") as scratch:
        cells = plan_cells(benchmark, engines, results, scratch)
        run_interruptibly(try_workflows(cells, jobs, trials.append))
    return sorted(trials, key=lambda trial: cells.index(trial.cells[0]))


def _try_solutions(
    benchmark: Benchmark, engines: Engines, jobs: int, on_trial: Callable[[Trial], None]
) -> list[Trial]:
    tasks = [task for task in benchmark.tasks if task.evaluation.checks]
    if skipped := [task.id for task in benchmark.tasks if not task.evaluation.checks]:
        message = f"Not verified, for want of tests or commands: {', '.join(skipped)}."
        log.warning("tasks_not_verified", message=message)
    results, trials = Results(Path("results"), benchmark.name, scripted=False), []
    with folders.scratch("inputs") as scratch:
        for plan in plan_all_scoring(replace(benchmark, tasks=tasks), results, scratch):
            trials += plan_trials(plan, plan.engine(engines))
        run_interruptibly(run_trials(trials, jobs, on_trial))
    return trials
