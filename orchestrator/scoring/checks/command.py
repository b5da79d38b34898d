"""A command whose exit code decides: all or nothing."""

from __future__ import annotations

from orchestrator.config.evaluation import Criterion
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import CheckInputs, result_of
from orchestrator.store.details import CriterionDetails

__all__ = ["Command"]


class Command:
    def __init__(self, criterion: Criterion, inputs: CheckInputs) -> None:
        self.criterion = criterion
        self.contents_digest: str | None = None

    async def run(self, box: CheckingBox) -> CriterionDetails:
        assert self.criterion.command
        ran = await box.run(self.criterion.command, self.criterion.timeout_seconds)
        result = result_of(self.criterion, 100.0 if ran.exit_code == 0 else 0.0)
        result.ran = ran
        return result
