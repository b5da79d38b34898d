"""Makes the verdict on cost: cheaper, dearer or inconclusive."""

from __future__ import annotations

from collections.abc import Callable

from orchestrator.analysis import measures
from orchestrator.analysis.matching import MatchedRuns
from orchestrator.stats.ratios import CostVerdict, Ratio, ratio
from orchestrator.store.baseline import ByTask
from orchestrator.store.records import Run

__all__ = ["cost_per_pass", "cost_ratio", "cost_verdict"]


def cost_ratio(runs: MatchedRuns, correction: float) -> Ratio | None:
    """Return the ratio of the mean costs, or None if the cost of any run is unknown."""
    ours, theirs = (measures.values(side, measures.cost) for side in runs.sides)
    if not runs.candidate or not len(ours) == len(theirs) == len(runs.candidate):
        return None
    return ratio(list(ours.values()), list(theirs.values()), correction)


def cost_verdict(runs: MatchedRuns, found: Ratio, correction: float) -> CostVerdict:
    """Return the ratio's verdict, unless a saving comes only from runs that ended early."""
    if found.verdict != "cheaper":
        return found.verdict
    working = _only(runs, lambda run: not _crashed(run))
    # A run that gives up at once scores 0 without crashing.
    scoring = _only(working, lambda run: bool(run.score))
    saving = cost_ratio(scoring if scoring.candidate else working, correction)
    return "cheaper" if saving and saving.verdict == "cheaper" else "inconclusive"


def cost_per_pass(runs: ByTask) -> float | None:
    """Return all that was spent for each passing run. None if that is unknown, or none passed."""
    cost, pass_rate = measures.mean(runs, measures.cost), measures.mean(runs, measures.passed)
    return 100 * cost / pass_rate if cost is not None and pass_rate else None


def _crashed(run: Run) -> bool:
    return run.termination_reason == "crashed"


def _only(runs: MatchedRuns, keep: Callable[[Run], bool]) -> MatchedRuns:
    """Return the runs to keep, on the tasks where both sides have some."""
    kept = MatchedRuns()
    for task in runs.candidate:
        ours, theirs = (list(filter(keep, side[task])) for side in runs.sides)
        if ours and theirs:
            kept.candidate[task], kept.reference[task] = ours, theirs
    return kept
