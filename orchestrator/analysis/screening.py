"""Keeps the runs that chose a comparison's tasks out of its verdict.

`run --informative` picks the tasks on which stored runs differed. Those runs differ there partly by
luck, so a verdict that used them would overstate the difference.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from orchestrator.analysis.matching import ScoredBaseline
from orchestrator.store.baseline import Screening

__all__ = ["ScreenedPair", "screened"]


class ScreenedPair(NamedTuple):
    candidate: ScoredBaseline
    reference: ScoredBaseline
    screening: Screening | None
    """The choice of tasks that the comparison rests on. The sides lack the runs that made it."""

    @property
    def left_out(self) -> list[str]:
        """The tasks that the choice left out, and that the two sides have not run since."""
        shared = self.candidate.runs.keys() & self.reference.runs.keys()
        return [t for t in self.screening.left_out if t not in shared] if self.screening else []


def screened(candidate: ScoredBaseline, reference: ScoredBaseline) -> ScreenedPair:
    """Return the two sides with the runs that may decide their comparison."""
    for side, other in ((candidate, reference), (reference, candidate)):
        screening = side.baseline.screening
        if not screening:
            continue
        ran_only_the_chosen = any(
            t in other.runs and t not in side.runs for t in screening.left_out
        )
        if other.key in screening.keys or ran_only_the_chosen:
            ids = set(screening.run_ids)
            pair = ScreenedPair(_without(candidate, ids), _without(reference, ids), screening)
            if pair.left_out:  # Once both have run every task again, nothing is chosen any more.
                return pair
    return ScreenedPair(candidate, reference, None)


def _without(side: ScoredBaseline, run_ids: Container[str]) -> ScoredBaseline:
    runs = [run for run in side.baseline.runs if run.run_id not in run_ids]
    return ScoredBaseline(side.key, side.baseline.model_copy(update={"runs": runs}))
