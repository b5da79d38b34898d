"""A command whose exit code decides: all or nothing."""

from __future__ import annotations

import shlex
from contextlib import AsyncExitStack
from pathlib import PurePosixPath

from orchestrator.config.evaluation import Criterion
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.scoring.project_tests.overlay import TaskTests
from orchestrator.store.details import CriterionDetails

__all__ = ["Command"]


class Command:
    def __init__(self, criterion: Criterion, inputs: TaskInputs) -> None:
        self.criterion = criterion
        has_overlay = criterion.overlay or inputs.task.commit
        self._overlay = TaskTests(criterion, inputs) if has_overlay else None
        self.contents_digest = self._overlay.digest if self._overlay else None

    async def run(self, box: CheckingBox) -> CriterionDetails:
        assert self.criterion.command
        async with AsyncExitStack() as stack:
            if self._overlay:
                await stack.enter_async_context(self._overlay.laid(box))
            ran = await box.run(self.criterion.command, self.criterion.timeout_seconds)
        result = result_of(self.criterion, 100.0 if ran.exit_code == 0 else 0.0)
        result.ran = ran
        return result

    async def by_hand(self, box: CheckingBox, root: PurePosixPath) -> str:
        command = shlex.join(["bash", "-c", self.criterion.command or ""])
        return (
            f"{await self._overlay.by_hand(box, root)} && {command}" if self._overlay else command
        )
