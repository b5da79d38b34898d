"""Works out which tasks tell workflows apart, and what each task costs."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.matching import ScoredBaseline
from orchestrator.base_schema import BaseSchema
from orchestrator.config.benchmark import Benchmark
from orchestrator.stats.estimates import mean_of_all
from orchestrator.stats.health import Health, health
from orchestrator.store.baseline import scores_of
from orchestrator.store.fields import TASK_FIELDS
from orchestrator.store.records import Run

__all__ = ["TaskHealth", "TaskReport", "task_health"]


class TaskHealth(BaseSchema):
    id: str
    health: Health
    n: int
    """The number of runs behind these figures, of all workflows together."""
    mean: float | None
    means: dict[str, float]
    """The mean score of each baseline."""
    mean_cost_usd: float | None
    """The mean cost of a run, with the judge."""


class TaskReport(BaseSchema):
    """The health of a benchmark's tasks, as `tasks --json` prints it."""

    benchmark: str
    scripted: bool
    tasks: list[TaskHealth]


def task_health(benchmark: Benchmark, sides: Mapping[str, ScoredBaseline]) -> list[TaskHealth]:
    """Return the health of each of the benchmark's tasks, from all these baselines' runs."""
    rows = []
    for task in benchmark.tasks:
        groups = _runs_like_the_newest(task.id, sides.values())
        scores = {key: scores_of(group) for key, group in groups.items()}
        runs = [run for group in groups.values() for run in group]
        rows.append(
            TaskHealth(
                id=task.id,
                health=health(list(scores.values()), benchmark.min_difference),
                n=len(runs),
                mean=mean_of_all(run.score for run in runs),
                means={key: fmean(group) for key, group in scores.items()},
                mean_cost_usd=mean_of_all(map(measures.cost_with_judge, runs)),
            )
        )
    return rows


def _runs_like_the_newest(task: str, sides: Collection[ScoredBaseline]) -> dict[str, list[Run]]:
    """Return each baseline's runs of a task, unless the task or its scoring has changed since."""

    def conditions(side: ScoredBaseline) -> list[object]:
        run = side.runs[task][-1]
        work = side.baseline.fingerprints.get(run.work_fingerprint or "", {})
        return [run.scoring_fingerprint, *map(work.get, TASK_FIELDS)]

    scored = [side for side in sides if task in side.runs]
    if not scored:
        return {}
    newest = conditions(max(scored, key=lambda side: side.runs[task][-1].timestamp))
    return {side.key: side.runs[task] for side in scored if conditions(side) == newest}
