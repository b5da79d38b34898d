"""The verdict on two baselines, which honours a stored schedule of looks."""

from __future__ import annotations

from dataclasses import dataclass, replace

from orchestrator.analysis.matching import Match, Side
from orchestrator.stats.differences import Difference, difference
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.looks import settles
from orchestrator.store.baseline import Schedule

__all__ = ["Decision", "decide", "is_replayable"]


@dataclass(frozen=True)
class Decision:
    runs: Match
    """Those that it rests on."""
    found: Difference
    correction: float
    schedule: Schedule | None = None
    look: int | None = None
    """Counted from 1. None if the verdict is not that of a look."""


def decide(ours: Side, theirs: Side, runs: Match, comparisons: int) -> Decision:
    """Test the difference, as one of so many comparisons. The sides have a task in common."""
    schedule = ours.baseline.schedules.get(theirs.key)
    if schedule is None and ours.key in theirs.baseline.schedules:
        other = decide(theirs, ours, _turned(runs), comparisons)
        found = difference(*_turned(other.runs).scores(), other.correction)
        return replace(other, runs=_turned(other.runs), found=found)
    correction: float = comparisons
    if schedule:
        correction = max(comparisons, schedule.comparisons) * ALPHA / schedule.level
        whole = runs.ours.keys() == schedule.stored.keys() and is_replayable(schedule, ours, theirs)
        if whole and (decision := _replay(schedule, runs, correction)):
            return decision
    return Decision(runs, difference(*runs.scores(), correction), correction, schedule)


def is_replayable(schedule: Schedule, *sides: Side) -> bool:
    """Return whether the runs that the looks saw are all still there."""
    times = [side.baseline.pruned_at for side in sides]
    return all(time is None or time < schedule.created_at for time in times)


def _replay(schedule: Schedule, runs: Match, correction: float) -> Decision | None:
    """Return the look that ended the comparison, else the last one reached.

    Returns None before the first look, and once runs were added that the schedule never asked for.
    """
    decision = None
    for number, size in enumerate(schedule.looks, 1):
        waiting = [*runs.ours.values(), *(() if schedule.fixed_reference else runs.theirs.values())]
        if min(map(len, waiting)) < size:
            return decision
        seen = _first(runs, schedule, size)
        found = difference(*seen.scores(), correction)
        decision = Decision(seen, found, correction, schedule, number)
        if settles(found, schedule.min_difference):
            break
    # The reference goes on for the other comparisons, but only up to the last look.
    planned = _first(runs, schedule, schedule.looks[-1])
    extra = any(
        len(runs.ours[task]) > len(seen.ours[task])
        or len(runs.theirs[task]) > len(planned.theirs[task])
        for task in runs.ours
    )
    return None if extra else decision


def _first(runs: Match, schedule: Schedule, size: int) -> Match:
    sizes = {task: [max(size, n) for n in schedule.stored[task or ""]] for task in runs.ours}
    ours = {task: each[: sizes[task][0]] for task, each in runs.ours.items()}
    theirs = {task: each[: sizes[task][1]] for task, each in runs.theirs.items()}
    return replace(runs, ours=ours, theirs=theirs)


def _turned(runs: Match) -> Match:
    return replace(runs, ours=runs.theirs, theirs=runs.ours)
