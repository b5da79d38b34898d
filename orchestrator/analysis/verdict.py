"""Makes the verdict on a candidate and its reference: better, worse or inconclusive.

This module chooses the runs and the correction, and `stats.evidence` does the arithmetic.
`--until-decided` tests a comparison at planned sample sizes, called looks. Its verdict is that of
the look at which it stopped, so the stored schedule of looks is replayed here.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.stats.sequential import ends_comparison
from orchestrator.store.baseline import Schedule, scores_of

__all__ = ["VerdictResult", "is_replayable", "make_verdict"]


@dataclass(frozen=True)
class VerdictResult:
    """The tested difference in score, with what the test was based on."""

    runs: MatchedRuns
    """The runs that were tested."""
    evidence: Evidence
    schedule: Schedule | None = None
    look: int | None = None
    """The look that gave the verdict, counted from 1. None if all runs were tested instead."""


def make_verdict(
    candidate: ScoredBaseline, reference: ScoredBaseline, runs: MatchedRuns, comparisons: int
) -> VerdictResult:
    """Test the difference in score, corrected for `comparisons`. The sides must share a task."""
    schedule = candidate.baseline.schedules.get(reference.key)
    if schedule is None and candidate.key in reference.baseline.schedules:
        # The pair was run until decided with the roles swapped, and that schedule still applies.
        swapped = make_verdict(reference, candidate, runs.swapped(), comparisons)
        return replace(swapped, runs=swapped.runs.swapped(), evidence=swapped.evidence.swapped)
    correction: float = comparisons
    if schedule:
        correction = max(comparisons, schedule.comparisons) * ALPHA / schedule.level
        same_tasks = runs.candidate.keys() == schedule.stored.keys()
        if same_tasks and is_replayable(schedule, candidate, reference):
            decision = _replay(schedule, candidate, reference, runs, correction)
            if decision:
                return decision
    return VerdictResult(
        runs, _evidence(candidate, reference, runs, correction, schedule), schedule
    )


def is_replayable(schedule: Schedule, *sides: ScoredBaseline) -> bool:
    """Return whether the runs that the looks tested are all still stored."""
    prunings = [side.baseline.pruned_at for side in sides]
    return all(time is None or time < schedule.created_at for time in prunings)


def _evidence(
    candidate: ScoredBaseline,
    reference: ScoredBaseline,
    runs: MatchedRuns,
    correction: float,
    schedule: Schedule | None,
) -> Evidence:
    """Return the scores of `runs`, with the number of runs that have none.

    A task also counts if one side has scores on it and all the other's runs of it are missing.
    """
    sides = [(candidate, runs.candidate), (reference, runs.reference)]
    ours, theirs = missing = [_unscored(side) for side, _ in sides]
    lost = [task for task in reference.runs if ours[task]]
    lost += [task for task in candidate.runs if theirs[task]]
    tasks = dict.fromkeys([*runs.candidate, *lost])
    first, second = (
        Side(
            [scores_of(matched.get(task) or side.runs.get(task, [])) for task in tasks],
            [counts[task] for task in tasks],
        )
        for (side, matched), counts in zip(sides, missing, strict=True)
    )
    seeks_gain = schedule is not None and schedule.question == "better"
    return Evidence(first, second, correction, "better" if seeks_gain else None)


def _unscored(side: ScoredBaseline) -> Counter[str | None]:
    """Count the runs without a score, by task. After a failed rescoring, an earlier one counts."""
    counted = {run.run_id for group in side.runs.values() for run in group}
    runs = side.baseline.runs
    return Counter(run.task for run in runs if run.score is None and run.run_id not in counted)


def _replay(
    schedule: Schedule,
    candidate: ScoredBaseline,
    reference: ScoredBaseline,
    runs: MatchedRuns,
    correction: float,
) -> VerdictResult | None:
    """Return the decision of the look that ended the comparison, or else of the last one reached.

    Returns None before the first look, and once runs were added that the schedule never asked for.
    """
    growing = [runs.candidate] if schedule.fixed_reference else runs.sides
    reached = min(len(group) for side in growing for group in side.values())
    decision = None
    for number, size in enumerate(schedule.looks, 1):
        if reached < size:
            return decision
        tested = _runs_at_look(runs, schedule, size)
        evidence = _evidence(candidate, reference, tested, correction, schedule)
        decision = VerdictResult(tested, evidence, schedule, number)
        if ends_comparison(evidence, schedule.min_difference, schedule.question):
            break
    # The reference keeps running for the other comparisons, but only up to the last look.
    planned = _runs_at_look(runs, schedule, schedule.looks[-1])
    has_unplanned_runs = any(
        len(runs.candidate[task]) > len(tested.candidate[task])
        or len(runs.reference[task]) > len(planned.reference[task])
        for task in runs.candidate
    )
    return None if has_unplanned_runs else decision


def _runs_at_look(runs: MatchedRuns, schedule: Schedule, size: int) -> MatchedRuns:
    """Return the first `size` runs of each task, or all that a side began with if that is more."""
    candidate, reference = {}, {}
    for task in runs.candidate:
        candidate_stored, reference_stored = schedule.stored[task or ""]
        candidate[task] = runs.candidate[task][: max(size, candidate_stored)]
        reference[task] = runs.reference[task][: max(size, reference_stored)]
    return replace(runs, candidate=candidate, reference=reference)
