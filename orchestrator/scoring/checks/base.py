"""What every kind of check offers."""

from __future__ import annotations

from typing import Protocol

from orchestrator.config.evaluation import Criterion
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.store.details import CriterionDetails

__all__ = ["Check", "result_of"]


class Check(Protocol):
    """Scores one criterion by running something on the work.

    A kind is made from its `Criterion` and the `TaskInputs`, and copies its files at once.
    """

    criterion: Criterion
    contents_digest: str | None
    """A digest of the check's own files and settings, for the scoring fingerprint."""

    async def run(self, box: CheckingBox) -> CriterionDetails:
        """Score the work in the box. Bad work gets a low score, and raises nothing.

        Raises:
            ScoringError: If no work could have passed.
        """


def result_of(criterion: Criterion, score: float | None = None) -> CriterionDetails:
    """Return a criterion's result, for the caller to add the grounds to."""
    return CriterionDetails(
        name=criterion.name, kind=criterion.kind, weight=criterion.weight, score=score
    )
