"""`--informative`: which tasks a batch spends on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from structlog import get_logger

from orchestrator.analysis.matching import ScoredBaseline, default_reference, scored_baselines
from orchestrator.analysis.screening import screened
from orchestrator.analysis.task_health import task_health
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError
from orchestrator.run.cell import Cell
from orchestrator.stats.health import is_worth_running
from orchestrator.store.baseline import Baseline, Screening
from orchestrator.store.fields import TASK_FIELDS
from orchestrator.store.results import Results
from orchestrator.units import counted, some_of

__all__ = ["choose_tasks", "runs_that_chose", "save_screening"]

log = get_logger(__name__)


def choose_tasks(
    benchmark: Benchmark, baselines: Mapping[str, Baseline], cells: Sequence[Cell]
) -> Screening | None:
    """Choose the informative and the unknown tasks. Return None if that leaves none out.

    The same workflows on the same tasks keep their earlier choice, so that the runs made since then
    still count.

    Raises:
        ConfigError: If no task is left.
    """
    if earlier := _earlier_choice(benchmark, baselines):
        screening = _with_changed_tasks(earlier, benchmark, baselines, cells)
    else:
        screening = _new_choice(benchmark, baselines, cells)
    if not screening.tasks:
        raise ConfigError(
            "--informative: every workflow scores alike on every task so far, so no task is left."
            " `bench tasks` shows them. Add other tasks, or run without --informative."
        )
    if not screening.left_out:
        message = "--informative leaves nothing out: no task is known to be too easy or too hard."
        log.info("no_task_left_out", message=message)
        return None
    message = (
        f"--informative runs {counted(len(screening.tasks), 'task')}, and leaves out"
        f" {len(screening.left_out)} on which workflows score alike: {some_of(screening.left_out)}."
        " The runs that showed this do not count towards the verdict."
    )
    log.info("tasks_left_out", message=message)
    return screening


def save_screening(screening: Screening, benchmark: Benchmark, results: Results) -> None:
    """Write the choice into the baselines that are about to get runs under it."""
    for workflow in benchmark.workflows:
        with results.editing(workflow.key, workflow) as baseline:
            baseline.screening = screening


def runs_that_chose(benchmark: Benchmark, baselines: Mapping[str, Baseline]) -> set[str]:
    """Return the ids of the stored runs that an earlier choice keeps out of a pair of `--base`."""
    sides = scored_baselines(benchmark, baselines)
    pairs = [
        screened(sides[now.key], sides[then.key])
        for now, then in benchmark.base_pairs()
        if now.key in sides and then.key in sides
    ]
    return {run_id for pair in pairs if pair.screening for run_id in pair.screening.run_ids}


def _earlier_choice(benchmark: Benchmark, baselines: Mapping[str, Baseline]) -> Screening | None:
    stored = [baselines.get(workflow.key) for workflow in benchmark.workflows]
    first, *others = (baseline.screening if baseline else None for baseline in stored)
    if not first or any(other != first for other in others):
        return None
    same_tasks = {*first.tasks, *first.left_out} == {task.id for task in benchmark.tasks}
    return first if same_tasks else None


def _with_changed_tasks(
    earlier: Screening,
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    cells: Sequence[Cell],
) -> Screening:
    """Take back into a choice the tasks for which the runs that made it no longer speak."""
    ids = set(earlier.run_ids)
    choosers = {
        key: baseline.model_copy(update={"runs": [r for r in baseline.runs if r.run_id in ids]})
        for key, baseline in baselines.items()
    }
    sides = scored_baselines(benchmark, choosers)
    tasks = task_health(benchmark, {key: _still_current(s, cells) for key, s in sides.items()})
    chosen = [t.id for t in tasks if t.id in earlier.tasks or is_worth_running(t.health)]
    left_out = [task for task in earlier.left_out if task not in chosen]
    return earlier.model_copy(update={"tasks": chosen, "left_out": left_out})


def _new_choice(
    benchmark: Benchmark, baselines: Mapping[str, Baseline], cells: Sequence[Cell]
) -> Screening:
    keys = [workflow.key for workflow in benchmark.workflows]
    sides = scored_baselines(benchmark, baselines)
    for reference in _references(benchmark, sides):
        if reference not in keys:
            # This reference gets no new runs, so its stored ones are kept for the verdict.
            del sides[reference]
            keys.append(reference)
    sides = {key: _still_current(side, cells) for key, side in sides.items()}
    tasks = task_health(benchmark, sides)
    return Screening(
        keys=keys,
        tasks=[task.id for task in tasks if is_worth_running(task.health)],
        left_out=[task.id for task in tasks if not is_worth_running(task.health)],
        run_ids=[
            run.run_id
            for side in sides.values()
            for task in benchmark.tasks
            for run in side.runs.get(task.id, ())
        ],
    )


def _references(benchmark: Benchmark, sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return the stored baselines that the batch's workflows may be held against."""
    if names := {benchmark.counterparts.get(each.name) for each in benchmark.workflows} - {None}:
        return [key for key, side in sides.items() if side.workflow in names]
    reference = default_reference(benchmark, sides, [each.key for each in benchmark.workflows])
    return [reference] if reference else []


def _still_current(side: ScoredBaseline, cells: Sequence[Cell]) -> ScoredBaseline:
    """Return a side without the tasks that have changed since its runs, or whose scoring has."""
    changed: set[str | None] = set()
    for task, cell in {cell.task.id: cell for cell in cells}.items():
        if not (runs := side.runs.get(task)):
            continue
        work = side.baseline.fingerprints.get(runs[-1].work_fingerprint or "", {})
        same_task = all(work.get(field) == cell.fingerprint.get(field) for field in TASK_FIELDS)
        if not same_task or runs[-1].scoring_fingerprint != digest(cell.scoring_plan.fingerprint):
            changed.add(task)
    runs = [run for run in side.baseline.runs if run.task not in changed]
    return ScoredBaseline(side.key, side.baseline.model_copy(update={"runs": runs}))
