"""One baseline against another: the differences, the verdict and the closing sentence."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.decision import Decision, decide
from orchestrator.analysis.figures import ComparisonRow, Gap, TaskGap
from orchestrator.analysis.matching import Match, Side
from orchestrator.stats.differences import difference, runs_needed
from orchestrator.stats.estimates import ALPHA
from orchestrator.units import amount, counted, dollars, points, signed, span

__all__ = ["contrast", "notes_on"]

_Values = Mapping[str | None, Sequence[float]]


def contrast(
    ours: Side,
    theirs: Side,
    runs: Match,
    comparisons: int,
    min_difference: float,
    *,
    details: bool = True,
) -> ComparisonRow:
    """Return the row of one of so many comparisons."""
    row = ComparisonRow(workflow_name=ours.key, against=theirs.key, unlike=sorted(runs.unlike))
    if runs.ours:
        decision = decide(ours, theirs, runs, comparisons)
        _add_gaps(row, decision, details=details)
        if not runs.unlike:
            _add_verdict(row, decision, min_difference)
            if row.verdict == "inconclusive" and not row.ruled_out:
                _add_advice(row, runs, decision.correction, min_difference)
    row.sentence = _sentence(row, min_difference)
    return row


def notes_on(row: ComparisonRow, ours: Side, theirs: Side, runs: Match) -> list[str]:
    """Return what a reader of the row should know."""
    key, against, notes = ours.key, theirs.key, []
    if not runs.ours:
        return [f"{key} and {against} have no scored task in common."]
    if apart := sorted(task or "(no id)" for task in ours.runs.keys() ^ theirs.runs.keys()):
        notes.append(
            f"{key} is compared with {against} on {counted(len(runs.ours), 'common task')},"
            f" without {', '.join(apart)}."
        )
    if runs.unlike:
        notes.append(f"{key} gets no verdict: it differs from {against} in {_list(runs.unlike)}.")
    elif runs.surroundings:
        notes.append(f"{key} also differs from {against} in {_list(runs.surroundings)}.")
    elif bool(ours.baseline.fingerprints) != bool(theirs.baseline.fingerprints):
        notes.append(f"It is not recorded whether {key} and {against} were scored alike.")
    if runs.earlier_scoring:
        notes.append(f"{key} is compared with {against} under an earlier scoring that both have.")
    if row.verdict == "inconclusive" and not row.ruled_out and not runs.unlike:
        notes += _hindrances(key, against, runs)
    if row.looks and len(row.looks) > 1:
        basis = f"look {row.look} of {len(row.looks)}" if row.look else "all that is stored"
        notes.append(
            f"{key} was run until decided. Its verdict rests on {basis}, {row.n} runs against"
            f" {row.against_n}, and p and the interval allow for the looks."
        )
    return notes


def _hindrances(key: str, against: str, runs: Match) -> Iterator[str]:
    """Yield what, besides noise, stands in the way of a verdict."""
    if all(run.score == 100 for s in (runs.ours, runs.theirs) for g in s.values() for run in g):
        yield f"{key} and {against} scored 100 on every run. Harder tasks may tell them apart."
    single = [t for t in runs.ours if min(len(runs.ours[t]), len(runs.theirs[t])) < 2]
    if 0 < len(single) < len(runs.ours):
        yield (
            f"{key} against {against}: a single run of {', '.join(t or '(no id)' for t in single)}"
            " forces a weaker test on all tasks. A second run may be enough."
        )


def _add_gaps(row: ComparisonRow, decision: Decision, *, details: bool) -> None:
    runs, (our_scores, their_scores) = decision.runs, decision.runs.scores()

    def gap(ours: _Values, theirs: _Values, *, scores: bool) -> Gap | None:
        tasks = [task for task in ours if task in theirs]
        if not tasks or (not scores and len(tasks) < len(runs.ours)):
            return None
        sides = [ours[task] for task in tasks], [theirs[task] for task in tasks]
        found = difference(*sides, decision.correction, scores=scores)
        return Gap(difference=found.points, ci_95=None if runs.unlike else found.interval)

    def measured(measure: measures.Measure, *, scores: bool = False) -> Gap | None:
        sides = (measures.values(side, measure) for side in (runs.ours, runs.theirs))
        return gap(*sides, scores=scores)

    row.difference = decision.found.points
    row.n, row.against_n = sum(map(len, our_scores)), sum(map(len, their_scores))
    our_cost, their_cost = (measures.mean(side, measures.cost) for side in (runs.ours, runs.theirs))
    row.cost_ratio = our_cost / their_cost if our_cost is not None and their_cost else None
    if not details:
        return
    row.pass_rate = measured(measures.passed, scores=True)
    row.cost_usd, row.seconds = measured(measures.cost), measured(measures.seconds)
    their_criteria = measures.criteria(runs.theirs)
    for name, values in measures.criteria(runs.ours).items():
        if found := gap(values, their_criteria.get(name, {}), scores=True):
            row.criteria[name] = found
    for task, a, b in zip(runs.ours, our_scores, their_scores, strict=True):
        if found := gap({task: a}, {task: b}, scores=True):
            means = {"mean": fmean(a), "against_mean": fmean(b)}
            row.tasks.append(TaskGap(task=task, **means, **found.model_dump()))


def _add_verdict(row: ComparisonRow, decision: Decision, min_difference: float) -> None:
    found = decision.found
    row.ci_95, row.p_value, row.verdict = found.interval, found.p_value, found.verdict
    row.ruled_out = found.rules_out(min_difference)
    row.look, row.looks = decision.look, decision.schedule.looks if decision.schedule else None
    if found.p_value is not None:
        row.stars = "*" * sum(found.p_value < level for level in (ALPHA, 0.01, 0.001))


def _add_advice(row: ComparisonRow, runs: Match, correction: float, min_difference: float) -> None:
    row.runs_per_task = wanted = runs_needed(*runs.scores(), min_difference, correction)
    lacking = [
        (wanted - len(group), measures.mean({task: group}, measures.price))
        for side in (runs.ours, runs.theirs)
        for task, group in side.items()
        if len(group) < wanted
    ]
    row.more_runs = sum(count for count, _ in lacking)
    costs = [count * price for count, price in lacking if price is not None]
    row.more_cost_usd = sum(costs) if len(costs) == len(lacking) else None


def _sentence(row: ComparisonRow, min_difference: float) -> str:
    key, against, size = row.workflow_name, row.against, amount(min_difference)
    if row.difference is None or row.unlike:
        reason = f"they differ in {_list(row.unlike)}" if row.unlike else "no scored task is shared"
        return f"{key} cannot be judged against {against}: {reason}."
    cost = _cost_words(row.cost_ratio)
    if row.verdict != "inconclusive" and row.ci_95:
        low, high = sorted(map(abs, row.ci_95))
        way = "higher" if row.verdict == "better" else "lower"
        small = f" That is less than the {size} that matter." if row.ruled_out else ""
        return (
            f"{key} scores {_above_zero(abs(row.difference))} points {way}"
            f" ({span((low, high), _above_zero)}) than {against}{cost}.{small}"
        )
    if row.ruled_out:
        return f"{key} scores within {size} of {against} ({span(row.ci_95)} points){cost}."
    interval = f" ({span(row.ci_95)})" if row.ci_95 else ""
    bill = "" if row.more_cost_usd is None else f", for about {dollars(row.more_cost_usd)},"
    total = f"to reach {row.runs_per_task} per workflow{' and task' * (len(row.tasks) > 1)}"
    aim = f"settle a difference of {size}" if row.ci_95 else "allow a first verdict"
    return (
        f"No verdict yet on {key}: {signed(row.difference)} points{interval} against"
        f" {against}{cost and ','}{cost}. About {counted(row.more_runs or 0, 'more run')}"
        f" ({total}){bill} would {aim}."
    )


def _cost_words(ratio: float | None) -> str:
    if ratio is None:
        return ""
    if abs(ratio - 1) < 0.05:
        return " at about the same cost"
    return f" at {ratio:.1f} times the cost" if ratio > 1 else f" at {ratio:.2g} times the cost"


def _above_zero(value: float) -> str:
    return points(value) if value >= 0.05 else f"{value:.1g}"


def _list(names: set[str] | list[str]) -> str:
    return ", ".join(sorted(names))
