"""A task's known right solution, as the files that it changes."""

from __future__ import annotations

import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator import bundles, folders
from orchestrator.config.benchmark import Task
from orchestrator.errors import ConfigError
from orchestrator.inputs.repository import Snapshot, Snapshots
from sandbox.contract import Layout

__all__ = ["Reference", "read_reference"]

_WORKSPACE = PurePosixPath(Layout().workspace)


@dataclass(frozen=True)
class Reference:
    files: dict[str, Path]
    """The files that it adds or changes, by their paths in the workspace."""
    deleted: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        files = {PurePosixPath(name): path for name, path in self.files.items()}
        return bundles.digest([bundles.digest_files(files), self.deleted])


def read_reference(task: Task, snapshots: Snapshots, scratch: Path) -> Reference | None:
    """Return the change of the task's commit, or a copy in `scratch` of its `reference` folder."""
    if task.commit and task.repository:
        solved = task.repository.model_copy(update={"ref": task.commit, "depth": 1})
        return _difference(snapshots.take(task.repository), snapshots.take(solved))
    if not task.evaluation.reference:
        return None
    try:
        files = bundles.collect(task.evaluation.reference, PurePosixPath(task.project_folder))
        copy = scratch / f"{bundles.digest_files(files)}.reference"
        if not copy.exists():
            bundles.copy(files, copy)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}.") from error
    return Reference({str(name): copy / name for name in files})


def _difference(start: Snapshot, solved: Snapshot) -> Reference:
    before, after = start.files, solved.files
    changed = [n for n, entry in after.items() if before.get(n) != entry and entry[:6] != "160000"]
    folder = solved.archive.with_name(f"{bundles.digest([solved.archive.name, changed])}.change")
    if not folder.exists():
        _extract(solved.archive, set(changed), folder)
    files = {name: folder / _WORKSPACE / name for name in changed}
    return Reference(files, tuple(name for name in before if name not in after))


def _extract(archive: Path, names: set[str], folder: Path) -> None:
    with folders.scratch("change", folder.parent) as scratch, tarfile.open(archive, "r|gz") as tar:
        (partial := scratch / "files").mkdir()
        for member in tar:
            if member.name.removeprefix(f"{_WORKSPACE}/") in names:
                # bench wrote this archive from a git tree, in which no path leads through a link.
                tar.extract(member, partial, filter="tar")
        if not folder.exists():  # Another process may have been quicker.
            partial.rename(folder)
