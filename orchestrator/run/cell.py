"""One workflow on one task, with everything that a run of it needs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.benchmark import Task, Workflow
from orchestrator.engines.base import Engine
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.store.fields import Fingerprint

__all__ = ["Cell"]


@dataclass(frozen=True, eq=False)
class Cell:
    """One workflow on one task. A batch repeats each cell."""

    workflow: Workflow
    scoring_plan: ScoringPlan
    engine: Engine
    start: Path | None
    """The archive of the task's repository, as this workflow gets it."""
    workflow_archive: Path | None
    """The archive of the workflow's plugins and files, which is unpacked after `start`."""
    plugins: list[str]
    """The plugins' folders, relative to the box's root."""
    fingerprint: Fingerprint
    task_archive: Path | None = None
    """The archive of the task's own `files`."""
    skills_archive: Path | None = None
    """The archive of the task's own skills, if this workflow gets them."""
    plain_engine: Engine | None = None
    """The engine without the workflow's `claude_code`, on which tests are measured for all."""
    allow_all_broken: bool = False
    """Whether `--allow-broken` was given."""
    broken_parts: tuple[str, ...] = ()
    """The ids of the parts that the trial found broken, and that the user allowed."""

    @property
    def task(self) -> Task:
        return self.scoring_plan.task
