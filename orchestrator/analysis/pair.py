"""Compares one candidate with its reference: the differences, the verdict and the runs needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.cost import cost_per_pass, cost_ratio, cost_verdict
from orchestrator.analysis.decision import add_decision
from orchestrator.analysis.matching import MatchedRuns
from orchestrator.analysis.models import ComparisonRow, Gap, TaskGap
from orchestrator.analysis.scope import similar_tasks
from orchestrator.analysis.screening import ScreenedPair
from orchestrator.analysis.usage import differs_only_in_unused_parts, unused_additions
from orchestrator.analysis.verdict import VerdictResult, make_verdict
from orchestrator.analysis.wording import verdict_sentence
from orchestrator.stats.differences import difference
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.sequential import gain_that_matters

__all__ = ["compare_pair"]

_ValuesByTask = Mapping[str | None, Sequence[float]]


def compare_pair(
    pair: ScreenedPair,
    runs: MatchedRuns,
    comparisons: int,
    min_difference: float,
    *,
    details: bool = True,
    run_command: Sequence[str] = (),
) -> ComparisonRow:
    """Return the pair's row. Its p-value is corrected for the number of `comparisons`."""
    candidate, reference, _ = pair
    row = ComparisonRow(
        workflow_name=candidate.key,
        against=reference.key,
        unlike=sorted(runs.unlike),
        task_count=len(runs.candidate),
        left_out_tasks=pair.left_out,
    )
    if runs.candidate:
        decision = make_verdict(candidate, reference, runs, comparisons)
        _add_score(row, decision)
        if details:
            _add_details(row, decision)
        if runs.comparable:
            _add_verdict(row, decision, min_difference)
            _add_gain(row, pair, decision, min_difference)
        _add_cost(row, decision)
        row.unused = unused_additions(runs)
        row.only_unused = differs_only_in_unused_parts(candidate, reference, runs)
        if row.needs_more_runs and not (row.withheld or row.only_unused):
            _add_runs_needed(row, runs, decision.evidence, min_difference)
    add_decision(row, min_difference, run_command)
    row.sentence = verdict_sentence(row, min_difference, len(runs.candidate))
    return row


def _add_score(row: ComparisonRow, decision: VerdictResult) -> None:
    runs = decision.runs
    row.difference = decision.evidence.found.points
    row.unscored = sum(decision.evidence.candidate.missing)
    row.against_unscored = sum(decision.evidence.reference.missing)
    row.n, row.against_n = (sum(map(len, side.values())) for side in runs.sides)


def _add_cost(row: ComparisonRow, decision: VerdictResult) -> None:
    runs, correction = decision.runs, decision.evidence.correction
    ours, theirs = (measures.mean(side, measures.cost) for side in runs.sides)
    row.mean_cost_usd, row.against_mean_cost_usd = ours, theirs
    row.cost_per_pass_usd, row.against_cost_per_pass_usd = map(cost_per_pass, runs.sides)
    if ours is None or theirs is None or not (found := cost_ratio(runs, correction)):
        return
    row.cost_ratio = found.value
    if runs.comparable:
        row.cost_ratio_ci_95 = found.interval
        row.cost_verdict = cost_verdict(runs, found, correction)
    if row.verdict == "better" and row.cost_verdict == "dearer":
        row.cost_per_point_usd = (ours - theirs) / decision.evidence.found.points


def _add_gain(
    row: ComparisonRow, pair: ScreenedPair, decision: VerdictResult, min_difference: float
) -> None:
    """Add the gain that matters on the compared tasks, and whether it is ruled out."""
    all_the_chosen = pair.screening and decision.runs.candidate.keys() == set(pair.screening.tasks)
    left_out = len(pair.left_out) if all_the_chosen else 0
    row.gain_that_matters = gain_that_matters(min_difference, row.task_count, left_out)
    row.no_better = decision.evidence.rules_out_gain(row.gain_that_matters)
    row.highest_difference = decision.evidence.highest if row.no_better else None


def _add_details(row: ComparisonRow, decision: VerdictResult) -> None:
    """Add the differences in pass rate, cost, time, criteria and tasks."""
    runs = decision.runs

    def gap(candidate: _ValuesByTask, reference: _ValuesByTask, *, scores: bool) -> Gap | None:
        tasks = [task for task in candidate if task in reference]
        # A pass rate or criterion may exist on some tasks only. Cost and time must cover all.
        needed = 1 if scores else len(runs.candidate)
        if len(tasks) < needed:
            return None
        groups = [candidate[task] for task in tasks], [reference[task] for task in tasks]
        result = difference(*groups, decision.evidence.test_correction, scores=scores)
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
    row.no_worse = evidence.rules_out_loss(min_difference)
    row.lowest_difference = evidence.lowest if row.no_worse else None
    row.similar_tasks = similar_tasks(row.workflow_name, evidence)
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
