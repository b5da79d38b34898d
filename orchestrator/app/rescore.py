"""Scoring stored runs again, with the file's present criteria and judge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator import folders
from orchestrator.app.debug_log import debug_log
from orchestrator.app.engines import open_engines
from orchestrator.app.loading import load_inputs, select_tasks
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import suggest
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.gateway.gateway import Gateway
from orchestrator.interrupts import run_interruptibly
from orchestrator.scoring.model import open_judges_gateway
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.scoring.pool import run_concurrently
from orchestrator.scoring.preflight import preflight
from orchestrator.scoring.rescore import Rescoring, Selection, select_runs
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import new_batch_id
from orchestrator.store.results import Results

__all__ = ["rescore"]

log = get_logger(__name__)


def rescore(
    file: Path,
    *,
    workflows: Sequence[str],
    tasks: Sequence[str],
    tags: Sequence[str],
    force: bool,
    dry_run: bool,
    jobs: int,
    engine: str | None,
    model_script: Path | None,
    scripted: bool,
    results_dir: Path,
    on_selected: Callable[[Selection, Benchmark], None],
    on_scored: Callable[[Rescoring], None],
) -> Selection:
    """Score the runs that are out of date. The selection that is returned holds the new scores."""
    benchmark = load_inputs(file)
    chosen = select_tasks(benchmark, tasks, tags)
    results = Results(results_dir, benchmark.name, scripted=scripted or model_script is not None)
    baselines = _select_baselines(results, workflows)
    _note_unknown_tasks(benchmark, baselines)
    with folders.scratch("inputs") as scratch:
        plans = plan_all_scoring(chosen, results, scratch)
        gateway = open_judges_gateway(benchmark.prices, model_script, [])
        local = engine == "local"
        selection = select_runs(results, baselines, plans, gateway, local=local, force=force)
        on_selected(selection, benchmark)
        if dry_run or not (due := selection.due):
            return selection
        with debug_log(results, new_batch_id()):
            gateway = open_judges_gateway(benchmark.prices, model_script, [r.plan for r in due])
            engines = open_engines(benchmark, engine)
            for rescoring in due:
                rescoring.plan.engine(
                    engines
                )  # Builds the image, which would block the event loop.
            run_interruptibly(_score_all(due, results, engines, gateway, jobs, on_scored))
    return selection


def _select_baselines(results: Results, names: Sequence[str]) -> dict[str, Baseline]:
    """Return the baselines with these keys or workflow names, or all if none is given."""
    baselines = results.read_all()
    if not baselines:
        hint = "" if results.scripted else " For the scripted model's, add --scripted."
        raise ConfigError(f"There are no runs in {results.folder}.{hint}")
    valid = [*baselines, *(each.workflow_name for each in baselines.values())]
    for name in names:
        if name not in valid:
            raise ConfigError(f"--workflow: there are no runs of `{name}`. {suggest(name, valid)}")
    return {
        key: baseline
        for key, baseline in baselines.items()
        if not names or key in names or baseline.workflow_name in names
    }


def _note_unknown_tasks(benchmark: Benchmark, baselines: dict[str, Baseline]) -> None:
    known = {task.id for task in benchmark.tasks}
    if count := sum(run.task not in known for each in baselines.values() for run in each.runs):
        message = f"{count} run(s) are of tasks that the file does not have. They stay as they are."
        log.info("runs_of_unknown_tasks", message=message)


async def _score_all(
    due: list[Rescoring],
    results: Results,
    engines: Engines,
    gateway: Gateway,
    jobs: int,
    on_scored: Callable[[Rescoring], None],
) -> None:
    async def score(rescoring: Rescoring) -> None:
        with bound_contextvars(run_id=rescoring.run.run_id):
            await rescoring.make(results, rescoring.plan.engine(engines), gateway)
        on_scored(rescoring)

    try:
        for plan in {rescoring.run.task: rescoring.plan for rescoring in due}.values():
            await preflight([plan], plan.engine(engines))
        await run_concurrently(due, jobs, score)
    finally:
        await gateway.close()
