"""The checks that cost nothing, made before a batch's first paid request."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from structlog import get_logger

from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import BenchError, ConfigError, WorkflowError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.gateway.upstreams.scripted import ScriptedModel
from orchestrator.run.cell import Cell
from orchestrator.run.trial import WorkflowTrial, group_for_trials, try_out
from orchestrator.scoring.preflight import preflight
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import Journal
from orchestrator.store.fields import Fingerprint, changed_fields
from orchestrator.store.same_work import require_same_work

__all__ = [
    "check_against_stored",
    "require_prices",
    "require_served_models",
    "require_unchanged_since_start",
    "run_checks",
    "run_free_trials",
    "try_workflows",
]

log = get_logger(__name__)


def require_prices(benchmark: Benchmark) -> None:
    """Refuse `--max-cost` if the batch would use a model whose price is unknown."""
    models = _models_in_use(benchmark)
    if unpriced := ", ".join(sorted(m for m in models if not benchmark.prices.covers(m))):
        problem = f"--max-cost cannot be held: no price is known for {unpriced}."
        raise ConfigError(f"{problem} Give it one under `prices`.")


def require_served_models(benchmark: Benchmark, upstream: Upstream) -> None:
    """Refuse a model that only another provider can know, before a Worker is paid for."""
    for model in sorted(_models_in_use(benchmark)):
        upstream.client_setup(model)


def _models_in_use(benchmark: Benchmark) -> set[str]:
    models = {workflow.settings.model for workflow in benchmark.workflows}
    if benchmark.developer.mode == "model":
        models.add(benchmark.developer.model)
    if any(task.evaluation.needs_judge for task in benchmark.tasks):
        models.add(benchmark.judge.model)
    return models


async def run_free_trials(cells: Sequence[Cell], gateway: Gateway, jobs: int) -> list[Cell]:
    """Check that each workflow takes effect as written, and that each task can be scored.

    Returns:
        The cells, each with the broken parts that its runs go on without.
    """
    trials: list[WorkflowTrial] = []
    has_many_tasks = len({cell.task.id for cell in cells}) > 1

    def accept(trial: WorkflowTrial) -> None:
        if trial.problem:
            place = f" on {trial.tasks}" if has_many_tasks else ""
            opening = f"The workflow `{trial.workflow}` cannot run{place}, and nothing was spent."
            raise WorkflowError(f"{opening}\n{trial.problem}")
        trials.append(trial)

    checks = _workflow_checks(cells, gateway.upstream, accept)
    engines = {cell: cell.plain_engine or cell.engine for cell in cells}
    for engine in dict.fromkeys(engines.values()):
        plans = {cell.task.id: cell.scoring_plan for cell in cells if engines[cell] is engine}
        checks.append(partial(preflight, list(plans.values()), engine))
    await run_checks(checks, jobs)
    for warning in dict.fromkeys(w for trial in trials for w in trial.warnings(gateway.prices)):
        log.warning("workflow_part_doubtful", message=warning)
    broken = {cell: trial.broken_parts for trial in trials for cell in trial.cells}
    return [replace(cell, broken_parts=broken.get(cell, ())) for cell in cells]


async def try_workflows(
    cells: Sequence[Cell], jobs: int, on_trial: Callable[[WorkflowTrial], None]
) -> None:
    """Try every workflow that declares anything, and go on past those that cannot run."""
    await run_checks(_workflow_checks(cells, ScriptedModel.idle(), on_trial), jobs)


def _workflow_checks(
    cells: Sequence[Cell], upstream: Upstream, on_trial: Callable[[WorkflowTrial], None]
) -> list[Callable[[], Awaitable[None]]]:
    async def check(group: list[Cell]) -> None:
        on_trial(await try_out(group, upstream))

    return [partial(check, group) for group in group_for_trials(cells)]


async def run_checks(checks: Sequence[Callable[[], Awaitable[None]]], jobs: int) -> None:
    """Make the checks, `jobs` at a time. The first that raises ends the others."""
    semaphore = asyncio.Semaphore(jobs)

    async def limited(check: Callable[[], Awaitable[None]]) -> None:
        async with semaphore:
            await check()

    try:
        async with asyncio.TaskGroup() as group:
            for check in checks:
                group.create_task(limited(check))
    except* BenchError as errors:
        raise errors.exceptions[0] from None


def check_against_stored(cells: Sequence[Cell], baselines: Mapping[str, Baseline]) -> None:
    """Refuse work that differs from the stored runs', and warn if their scoring differs."""
    for cell in cells:
        if baseline := baselines.get(cell.workflow.key):
            key, listings = cell.workflow.key, cell.workflow.listings
            require_same_work(key, baseline, cell.task.id, cell.fingerprint, listings)
    scorings = {cell.task.id: cell.scoring_plan.fingerprint for cell in cells}
    for key, baseline in baselines.items():
        if fields := ", ".join(_changed_scoring_fields(baseline, scorings)):
            log.warning(
                "scoring_changed",
                message=f"The stored runs of {key} will not count with the new ones or against"
                f" them, because this changed since they were scored: {fields}."
                " `bench rescore` brings them up to date, and pays for no Worker.",
                key=key,
            )


def require_unchanged_since_start(cells: Sequence[Cell], journal: Journal) -> None:
    """Refuse to resume a batch whose work has changed."""
    now = {f"{cell.workflow.key} {cell.task.id}": cell.fingerprint for cell in cells}
    for name, at_start in journal.work.items():
        changed = changed_fields(at_start, now[name]) if name in now else ["it is gone"]
        if changed:
            raise ConfigError(
                f"The batch cannot be resumed. For {name.replace(' ', ' on ')}, this changed since"
                f" it began: {', '.join(changed)}. Undo that, or start anew without --resume."
            )


def _changed_scoring_fields(baseline: Baseline, scorings: Mapping[str, Fingerprint]) -> list[str]:
    fields: set[str] = set()
    for task, runs in baseline.scored_alike().items():
        stored = baseline.fingerprints.get(runs[0].scoring_fingerprint or "")
        if task is not None and task in scorings and stored is not None:
            fields.update(changed_fields(stored, scorings[task]))
    return sorted(fields)
