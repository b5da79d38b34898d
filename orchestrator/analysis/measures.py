"""Reads cost, time, tokens, passes and criterion scores from runs. None means unknown."""

from __future__ import annotations

from collections.abc import Callable

from orchestrator.stats.estimates import mean_of_all
from orchestrator.store.baseline import ByTask
from orchestrator.store.records import Run

__all__ = [
    "Measure",
    "cost",
    "cost_with_judge",
    "criteria",
    "mean",
    "passed",
    "seconds",
    "tokens",
    "values",
]

Measure = Callable[[Run], float | None]


def cost(run: Run) -> float | None:
    return run.metrics.total_cost_usd


def cost_with_judge(run: Run) -> float | None:
    work = cost(run)
    judge = run.scorings[-1].judge_cost_usd if run.scorings else 0
    return None if work is None or judge is None else work + judge


def seconds(run: Run) -> float | None:
    return run.duration_seconds


def tokens(run: Run) -> float | None:
    return run.metrics.total_tokens


def passed(run: Run) -> float | None:
    """Return 100 for a pass and 0 for a failure, so that the mean is the pass rate."""
    outcome = run.scorings[-1].is_pass if run.scorings else None
    return None if outcome is None else 100.0 * outcome


def criteria(
    runs: ByTask, *, only_observations: bool = False
) -> dict[str, dict[str | None, list[float]]]:
    """Return the scores by criterion and task."""
    scores: dict[str, dict[str | None, list[float]]] = {}
    for task, group in runs.items():
        scorings = (run.scorings[-1] for run in group if run.scorings)
        for criterion in (each for scoring in scorings for each in scoring.criteria):
            if criterion.score is not None and not (only_observations and criterion.weight):
                scores.setdefault(criterion.name, {}).setdefault(task, []).append(criterion.score)
    return scores


def values(runs: ByTask, measure: Measure) -> dict[str | None, list[float]]:
    """Return a measure's values, on the tasks where it is known for every run."""
    known = {t: [v for v in map(measure, group) if v is not None] for t, group in runs.items()}
    return {task: group for task, group in known.items() if len(group) == len(runs[task])}


def mean(runs: ByTask, measure: Measure) -> float | None:
    """Return the mean of the tasks' means, or None if any value is unknown."""
    return mean_of_all(mean_of_all(map(measure, group)) for group in runs.values())
