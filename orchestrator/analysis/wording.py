"""Puts verdicts into words, so that every output format claims the same."""

from __future__ import annotations

from orchestrator.analysis.models import BaselineRow, Comparison, ComparisonRow, Triggers
from orchestrator.units import amount, counted, dollars, percent, points, signed, span, times

__all__ = [
    "OLDER_VERSIONS",
    "headline",
    "interval_text",
    "progress_sentence",
    "verdict_label",
    "verdict_sentence",
]

OLDER_VERSIONS = "Older versions and other baselines, corrected as a group of their own"
_DIRECTIONS = {"better": "higher", "worse": "lower"}
_FINISH_THEM = "`bench run --resume` finishes such runs, and `bench rescore` scores finished ones."


def headline(comparison: Comparison) -> str:
    """Sum up all the verdicts of a comparison."""
    against, rows = comparison.against, comparison.leading
    if not rows and (found := next((r.triggers for r in comparison.baselines), None)):
        return _trigger_sentence(found)
    if not any(row.stats.n for row in comparison.baselines):
        return "No run has a score."
    if not rows:
        return f"There is nothing to compare {against} with yet."
    if sentences := _winners_and_losers(comparison):
        return " ".join(sentences)
    if all(row.ruled_out for row in rows):
        return f"Nothing differs from {against} by enough to matter."
    if not any(row.comparable for row in rows):
        return f"Nothing can be judged against {against}."
    return f"No difference from {against} is established."


def progress_sentence(row: ComparisonRow, min_difference: float) -> str:
    """Say what is known about a comparison after a look."""
    look = f"Look {row.look} of {len(row.looks)}" if row.look and row.looks else "So far"
    interval = f" ({span(row.ci_95)})" if row.ci_95 else ""
    facts = [f"{signed(row.difference)} points{interval}"]
    if row.verdict != "inconclusive":
        facts.append(row.verdict)
    if row.no_worse:
        facts.append(f"a loss of {amount(min_difference)} is ruled out")
    if row.no_better:
        facts.append(f"a gain of {amount(round(row.gain_that_matters or 0, 1))} is ruled out")
    if row.cost_ratio is not None:
        verdict = "" if row.cost_verdict == "inconclusive" else f" ({row.cost_verdict})"
        facts.append(f"{times(row.cost_ratio)} times the cost{verdict}")
    pair = f"{row.workflow_name} against {row.against}, {row.n} runs against {row.against_n}"
    return f"{look}, {pair}: {', '.join(facts)}."


def interval_text(row: BaselineRow) -> str:
    """Return the interval of a baseline's mean, as the tables show it."""
    return "no spread" if row.never_varied else span(row.shown_interval, points)


def verdict_label(row: ComparisonRow) -> str:
    """Return the verdict in a few words, which tell the kinds of `inconclusive` apart."""
    if row.verdict != "inconclusive":
        return row.verdict
    if not row.comparable:
        return "not comparable"
    return "no difference that matters" if row.ruled_out else "inconclusive"


def verdict_sentence(row: ComparisonRow, min_difference: float, tasks: int) -> str:
    """Return the verdict with its figures, or what it takes to get one on so many `tasks`."""
    sentence = _scored_sentence(row, min_difference, tasks)
    counts = {row.workflow_name: row.unscored, row.against: row.against_unscored}
    missing = [f"{counted(count, 'run')} of {key}" for key, count in counts.items() if count]
    if not missing:
        return sentence
    verb = "has" if sum(counts.values()) == 1 else "have"
    unscored = f"{' and '.join(missing)} {verb} no score."
    if row.withheld:
        return f"{unscored} {sentence} Those runs could turn this round. {_FINISH_THEM}"
    return f"{unscored} {sentence}"


def _scored_sentence(row: ComparisonRow, min_difference: float, tasks: int) -> str:
    key, against, threshold = row.workflow_name, row.against, amount(min_difference)
    if row.unlike:
        return f"{key} cannot be judged against {against}: they differ in {', '.join(row.unlike)}."
    if row.difference is None:
        return f"{key} cannot be judged against {against}: no scored task is shared."
    cost = _cost_phrase(row.cost_ratio)
    if row.verdict != "inconclusive" and row.ci_95:
        low, high = sorted(map(abs, row.ci_95))
        too_small = f" That is less than the {threshold} that matter." if row.ruled_out else ""
        return (
            f"{key} scores {_nonzero_points(abs(row.difference))} points {_DIRECTIONS[row.verdict]}"
            f" ({span((low, high), _nonzero_points)}) than {against}{cost}.{too_small}"
        )
    if row.ruled_out:
        return f"{key} scores within {threshold} of {against} ({span(row.ci_95)} points){cost}."
    interval = f" ({span(row.ci_95)})" if row.ci_95 else ""
    comma = "," if cost else ""
    if row.decision != "undecided":
        return (
            f"{key} shows no difference in score: {signed(row.difference)} points{interval} against"
            f" {against}{comma}{cost}. {_one_sided_bound(row)}"
        )
    advice = "" if row.withheld or row.only_unused else f" {_advice(row, threshold, tasks)}"
    return (
        f"No verdict yet on {key}: {signed(row.difference)} points{interval} against"
        f" {against}{comma}{cost}.{advice}"
    )


def _trigger_sentence(found: Triggers) -> str:
    rates = {"should": found.hit_rate, "should not": found.false_alarm_rate}
    parts = [f"in {percent(x.rate)} of the runs where it {verb}" for verb, x in rates.items() if x]
    return f"The skill fired {', and '.join(parts)}."


def _winners_and_losers(comparison: Comparison) -> list[str]:
    sentences: list[str] = []
    for verdict, direction in _DIRECTIONS.items():
        keys = [row.workflow_name for row in comparison.leading if row.verdict == verdict]
        if keys:
            subject = f"{len(keys)} baselines" if len(keys) > 2 else " and ".join(keys)
            verb = "scores" if len(keys) == 1 else "score"
            than = "" if sentences else f" than {comparison.against}"
            sentences.append(f"{subject} {verb} {direction}{than}.")
    return sentences


def _one_sided_bound(row: ComparisonRow) -> str:
    """Explain a decision that the two-sided interval alone would not support."""
    if row.decision == "adopt":
        bound = f"at least {signed(row.lowest_difference)}"
    else:
        bound = f"at most {signed(row.highest_difference)}"
    return f"The decision asks about one side only, and there the difference is {bound} points."


def _advice(row: ComparisonRow, threshold: str, tasks: int) -> str:
    more_runs = counted(row.more_runs or 0, "more run")
    unit = "workflow and task" if tasks > 1 else "workflow"
    cost = "" if row.more_cost_usd is None else f", for about {dollars(row.more_cost_usd)},"
    goal = f"settle a difference of {threshold}" if row.ci_95 else "allow a first verdict"
    return f"About {more_runs} (to reach {row.runs_per_task} per {unit}){cost} would {goal}."


def _cost_phrase(ratio: float | None) -> str:
    if ratio is None:
        return ""
    if abs(ratio - 1) < 0.05:
        return " at about the same cost"
    return f" at {ratio:.1f} times the cost" if ratio > 1 else f" at {ratio:.2g} times the cost"


def _nonzero_points(value: float) -> str:
    """Format a positive number of points without rounding it to 0.0."""
    return points(value) if value >= 0.05 else f"{value:.1g}"
