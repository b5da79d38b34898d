"""Makes the verdict on a candidate and its reference: better, worse or inconclusive.

This module chooses the runs and the correction, and `stats.differences` does the arithmetic.
`--until-decided` tests a comparison at planned sample sizes, called looks. Its verdict is that of
the look at which it stopped, so the stored schedule of looks is replayed here.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline
from orchestrator.stats.differences import Difference, difference
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.sequential import ends_comparison
from orchestrator.store.baseline import Schedule

__all__ = ["VerdictResult", "is_replayable", "make_verdict"]


@dataclass(frozen=True)
class VerdictResult:
    """The tested difference in score, with what the test was based on."""

    runs: MatchedRuns
    """The runs that were tested."""
    found: Difference
    correction: float
    """The factor on the p-value, for the number of comparisons and of looks."""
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
        tested = swapped.runs.swapped()
        return replace(swapped, runs=tested, found=difference(*tested.scores(), swapped.correction))
    correction: float = comparisons
    if schedule:
        correction = max(comparisons, schedule.comparisons) * ALPHA / schedule.level
        same_tasks = runs.candidate.keys() == schedule.stored.keys()
        if same_tasks and is_replayable(schedule, candidate, reference):
            decision = _replay(schedule, runs, correction)
            if decision:
                return decision
    return VerdictResult(runs, difference(*runs.scores(), correction), correction, schedule)


def is_replayable(schedule: Schedule, *sides: ScoredBaseline) -> bool:
    """Return whether the runs that the looks tested are all still stored."""
    prunings = [side.baseline.pruned_at for side in sides]
    return all(time is None or time < schedule.created_at for time in prunings)


def _replay(schedule: Schedule, runs: MatchedRuns, correction: float) -> VerdictResult | None:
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
        result = difference(*tested.scores(), correction)
        decision = VerdictResult(tested, result, correction, schedule, number)
        if ends_comparison(result, schedule.min_difference):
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
