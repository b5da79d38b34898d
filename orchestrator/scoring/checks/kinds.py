"""The table of the kinds of check."""

from __future__ import annotations

from collections.abc import Callable

from orchestrator.config.evaluation import Criterion
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.checks.command import Command
from orchestrator.scoring.checks.harbor_reward import HarborReward
from orchestrator.scoring.checks.hidden_pytest import HiddenPytest
from orchestrator.scoring.checks.project_tests import ProjectTests

__all__ = ["KINDS", "make_check"]

KINDS: dict[str, Callable[[Criterion, TaskInputs], Check]] = {
    "verifier": HarborReward,
    "tests": HiddenPytest,
    "report": ProjectTests,
    "command": Command,
}
"""Each kind, by the field of `Criterion` that asks for it. The first field that is set wins."""


def make_check(criterion: Criterion, inputs: TaskInputs) -> Check:
    """Return the check that scores a criterion which is not judged."""
    kind = next(kind for field, kind in KINDS.items() if getattr(criterion, field))
    return kind(criterion, inputs)
