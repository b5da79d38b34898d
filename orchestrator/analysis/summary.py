"""Works out one baseline's own figures: mean score, pass rate, cost and time."""

from __future__ import annotations

from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.cost import cost_per_pass
from orchestrator.analysis.matching import ScoredBaseline
from orchestrator.analysis.models import BaselineRow, Method, Stats, TaskResult
from orchestrator.analysis.observations import observations, observed_runs
from orchestrator.analysis.usage import usage
from orchestrator.stats.estimates import bootstrap, summarise
from orchestrator.store.baseline import ByTask, scored_versions, scores_of
from orchestrator.store.history import rubric_means
from orchestrator.store.scorings import Scoring

__all__ = ["summarise_baseline"]


def summarise_baseline(side: ScoredBaseline, method: Method) -> BaselineRow:
    baseline, measured = side.baseline, side.measured_runs
    scores = {task: scores_of(group) for task, group in side.runs.items()}
    estimate = bootstrap if method == "bootstrap" else summarise
    summary = estimate(list(scores.values()))
    passes = measures.values(side.runs, measures.passed)
    pass_rate = summarise(list(passes.values()))
    without_score = [run for run in baseline.runs if run.score is None]
    never_scored = sum(not any(scored_versions(run)) for run in without_score)
    reasons = [run.termination_reason for group in measured.values() for run in group]
    return BaselineRow(
        workflow_name=side.key,
        model=baseline.model,
        stats=Stats(**summary._asdict()),
        unscored=never_scored,
        scored_otherwise=len(baseline.runs) - never_scored - summary.n,
        failed_rescorings=len(without_score) - never_scored,
        refusals=reasons.count("refusal"),
        pass_rate=pass_rate.mean,
        pass_rate_ci_95=pass_rate.ci_95,
        criteria={
            name: fmean(map(fmean, by_task.values()))
            for name, by_task in measures.criteria(side.runs).items()
        },
        observations=observations(observed_runs(baseline)),
        usage=usage(measured),
        rubrics=rubric_means(each.rubrics for each in _under_newest_rubrics(measured)),
        mean_cost_usd=measures.mean(measured, measures.cost),
        cost_per_pass_usd=cost_per_pass(side.runs),
        mean_seconds=measures.mean(measured, measures.seconds),
        mean_tokens=measures.mean(measured, measures.tokens),
        tasks=[
            TaskResult(
                task=task,
                mean=fmean(group),
                n=len(group),
                passes=passes[task].count(100) if task in passes else None,
                scores=group,
            )
            for task, group in scores.items()
        ],
        updated_at=baseline.updated_at.isoformat() if baseline.updated_at else None,
    )


def _under_newest_rubrics(runs: ByTask) -> list[Scoring]:
    """Return the runs' last scorings, without those that used older rubrics for their task."""
    kept: list[Scoring] = []
    for group in runs.values():
        scorings = [run.scorings[-1] for run in reversed(group) if run.scorings]
        newest = next(filter(None, (each.rubrics_fingerprint for each in scorings)), None)
        kept += (each for each in scorings if each.rubrics_fingerprint in (newest, None))
    return kept
