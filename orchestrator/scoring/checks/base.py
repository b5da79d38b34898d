"""What every kind of check offers."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import Protocol, runtime_checkable

from orchestrator.config.evaluation import Criterion
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.store.details import CriterionDetails

__all__ = ["Check", "RunsByHand", "result_of"]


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


@runtime_checkable
class RunsByHand(Protocol):
    """A check that a person can also run in `bench shell`."""

    criterion: Criterion

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        """Put the check's files beside the work, and return the shell command that runs it.

        The command starts in the project's folder. `root` is the box's root.
        """


def result_of(criterion: Criterion, score: float | None = None) -> CriterionDetails:
    """Return a criterion's result, for the caller to add the grounds to."""
    return CriterionDetails(
        name=criterion.name, kind=criterion.kind, weight=criterion.weight, score=score
    )
