"""Compares one candidate with its reference: the differences, the verdict and the runs needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline
from orchestrator.analysis.models import ComparisonRow, Gap, TaskGap
from orchestrator.analysis.verdict import VerdictResult, make_verdict
from orchestrator.analysis.wording import verdict_sentence
from orchestrator.stats.differences import difference
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.evidence import Evidence

__all__ = ["compare_pair"]

_ValuesByTask = Mapping[str | None, Sequence[float]]


def compare_pair(
    candidate: ScoredBaseline,
    reference: ScoredBaseline,
    runs: MatchedRuns,
    comparisons: int,
    min_difference: float,
    *,
    details: bool = True,
) -> ComparisonRow:
    """Return the pair's row. Its p-value is corrected for the number of `comparisons`."""
    row = ComparisonRow(
        workflow_name=candidate.key, against=reference.key, unlike=sorted(runs.unlike)
    )
    if runs.candidate:
        decision = make_verdict(candidate, reference, runs, comparisons)
        _add_score_and_cost(row, decision)
        if details:
            _add_details(row, decision)
        if runs.comparable:
            _add_verdict(row, decision, min_difference)
        if row.needs_more_runs and not row.withheld:
            _add_runs_needed(row, runs, decision.evidence, min_difference)
    row.sentence = verdict_sentence(row, min_difference, len(runs.candidate))
    return row


def _add_score_and_cost(row: ComparisonRow, decision: VerdictResult) -> None:
    runs = decision.runs
    row.difference = decision.evidence.found.points
    row.unscored = sum(decision.evidence.candidate.missing)
    row.against_unscored = sum(decision.evidence.reference.missing)
    row.n, row.against_n = (sum(map(len, side.values())) for side in runs.sides)
    cost, reference_cost = (measures.mean(side, measures.cost) for side in runs.sides)
    if cost is not None and reference_cost:
        row.cost_ratio = cost / reference_cost


def _add_details(row: ComparisonRow, decision: VerdictResult) -> None:
    """Add the differences that get no verdict: pass rate, cost, time, criteria and tasks."""
    runs = decision.runs

    def gap(candidate: _ValuesByTask, reference: _ValuesByTask, *, scores: bool) -> Gap | None:
        tasks = [task for task in candidate if task in reference]
        # A pass rate or criterion may exist on some tasks only. Cost and time must cover all.
        needed = 1 if scores else len(runs.candidate)
        if len(tasks) < needed:
            return None
        groups = [candidate[task] for task in tasks], [reference[task] for task in tasks]
        result = difference(*groups, decision.evidence.correction, scores=scores)
        return Gap(difference=result.points, ci_95=result.interval if runs.comparable else None)

    def gap_in(measure: measures.Measure, *, scores: bool = False) -> Gap | None:
        return gap(*(measures.values(side, measure) for side in runs.sides), scores=scores)

    row.pass_rate = gap_in(measures.passed, scores=True)
    row.cost_usd, row.seconds = gap_in(measures.cost), gap_in(measures.seconds)
    reference_criteria = measures.criteria(runs.reference)
    for name, values in measures.criteria(runs.candidate).items():
        if found := gap(values, reference_criteria.get(name, {}), scores=True):
            row.criteria[name] = found
    for task, scores, reference_scores in zip(runs.candidate, *runs.scores(), strict=True):
        if found := gap({task: scores}, {task: reference_scores}, scores=True):
            means = {"mean": fmean(scores), "against_mean": fmean(reference_scores)}
            row.tasks.append(TaskGap(task=task, **means, **found.model_dump()))


def _add_verdict(row: ComparisonRow, decision: VerdictResult, min_difference: float) -> None:
    evidence, result = decision.evidence, decision.evidence.found
    row.ci_95, row.p_value, row.verdict = result.interval, result.p_value, evidence.verdict
    row.withheld = evidence.verdict != result.verdict
    row.ruled_out = evidence.is_within(min_difference)
    if decision.schedule:
        row.look, row.looks = decision.look, decision.schedule.looks
    if result.p_value is not None and not row.withheld:
        row.stars = "*" * sum(result.p_value < level for level in (ALPHA, 0.01, 0.001))


def _add_runs_needed(
    row: ComparisonRow, runs: MatchedRuns, evidence: Evidence, min_difference: float
) -> None:
    """Add how many more runs would settle the comparison, and what they would cost."""
    row.runs_per_task = target = evidence.runs_to_settle(min_difference)
    shortfalls = [
        (target - len(group), measures.mean({task: group}, measures.cost_with_judge))
        for side in runs.sides
        for task, group in side.items()
        if len(group) < target
    ]
    row.more_runs = sum(count for count, _ in shortfalls)
    costs = [count * cost for count, cost in shortfalls if cost is not None]
    row.more_cost_usd = sum(costs) if len(costs) == len(shortfalls) else None
