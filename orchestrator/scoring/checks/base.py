"""What every kind of check offers, and what it is made from."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from orchestrator.config.benchmark import Task
from orchestrator.config.evaluation import Criterion
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.store.details import CriterionDetails

__all__ = ["Check", "CheckInputs", "result_of"]


@dataclass(frozen=True)
class CheckInputs:
    task: Task
    results: Collection[Path]
    """The results folders, which are left out if a check's files lie around them."""
    scratch: Path
    """Where a check copies its files, so that edits during a batch stay out."""


class Check(Protocol):
    """Scores one criterion by running something on the work."""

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
