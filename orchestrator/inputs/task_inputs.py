"""The files that belong to one task. Each is fetched when it is first needed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.config.benchmark import Task
from orchestrator.engines.base import SetupCheckout
from orchestrator.errors import ConfigError
from orchestrator.inputs.references import Reference, read_reference
from orchestrator.inputs.repository import Snapshot, Snapshots

__all__ = ["TaskInputs", "setup_checkout"]


@dataclass(frozen=True)
class TaskInputs:
    task: Task
    snapshots: Snapshots
    results: Collection[Path]
    """The results folders, which are left out if the task's files lie around them."""
    scratch: Path
    """Where the task's files are copied, so that edits during a batch stay out."""

    def start(self, without: Sequence[str] = ()) -> Snapshot | None:
        """Return the repository that the Worker starts from, less the files that match."""
        task = self.task
        if not task.repository:
            return None
        snapshot, folder = self.snapshots.take(task.repository, without), task.project_folder
        if folder and not any(name.startswith(f"{folder}/") for name in snapshot.files):
            raise ConfigError(f"Task `{task.id}` starts at a commit that has no folder `{folder}`.")
        return snapshot

    @cached_property
    def reference(self) -> Reference | None:
        return read_reference(self.task, self.snapshots, self.scratch)

    def setup_checkout(self) -> SetupCheckout | None:
        return setup_checkout(self.task, self.snapshots)


def setup_checkout(task: Task, snapshots: Snapshots) -> SetupCheckout | None:
    """Return the checkout that the task's `sandbox.setup` runs in, if it has both."""
    if not (task.repository and task.sandbox.setup):
        return None
    repository = task.repository.model_copy(update={"ref": task.setup_ref or task.repository.ref})
    return SetupCheckout(snapshots.take(repository).archive, task.project_folder)
