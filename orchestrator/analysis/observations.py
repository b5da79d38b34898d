"""Works out the rates of the criteria with no weight, which stand beside the score."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from orchestrator.analysis import measures
from orchestrator.analysis.models import Rate
from orchestrator.stats.estimates import summarise
from orchestrator.store.baseline import Baseline, ByTask

__all__ = ["observations", "observed_runs", "rate_of"]


def observed_runs(baseline: Baseline) -> ByTask:
    """Return each task's runs under its newest scoring, also if that gives them no score."""
    by_task: ByTask = {}
    for run in baseline.runs:
        if run.scorings and not run.scorings[-1].error:
            by_task.setdefault(run.task, []).append(run)
    for task, runs in by_task.items():
        newest = max(runs, key=lambda run: run.scorings[-1].timestamp).scoring_fingerprint
        by_task[task] = [run for run in runs if run.scoring_fingerprint == newest]
    return by_task


def observations(runs: ByTask) -> dict[str, Rate]:
    """Return the rate of each criterion, over the tasks in which it has no weight."""
    scores = measures.criteria(runs, only_observations=True)
    return {name: rate_of(by_task.values()) for name, by_task in scores.items()}


def rate_of(groups: Iterable[Sequence[float]]) -> Rate:
    """Return the mean of the tasks' means. There must be at least one value."""
    summary = summarise(list(groups))
    assert summary.mean is not None
    return Rate(rate=summary.mean, ci_95=summary.ci_95, n=summary.n)
