"""What runs started from. A repository's archive is stored once, for all the runs that had it."""

from __future__ import annotations

import functools
import hashlib
import secrets
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, ValidationError

from orchestrator.errors import ScoringError, StorageError
from orchestrator.store.fields import Record
from orchestrator.store.run_folder import RunFolder

__all__ = ["StoredStart", "copy_start", "read_start", "store_start", "unused_archives"]

RUN_FOLDER_FORMAT = 2


class _StartRecord(Record):
    """The shape of `start.json`."""

    format: int
    archive: str | None = Field(pattern=r"^[0-9a-f]+\.tar\.gz$")
    """A file in the shared folder. None if the task has no repository."""
    base_tree: str
    ignored: list[str] = Field(default_factory=list)
    branch_trees: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class StoredStart:
    archive: Path | None
    """The repository. None if there was none, or if the run's own archive holds all of it."""
    base_tree: str
    """The git tree that the Worker's change is measured from."""
    ignored: Sequence[str] = ()
    """The files that git ignored, which that tree cannot show. A large folder is one entry."""
    branch_trees: Sequence[str] = ()
    """The trees of the other branches that set-up made, which are not the Worker's work."""


def store_start(folder: RunFolder, start: StoredStart) -> None:
    """Record a run's start, and copy its repository to the shared folder unless it is there."""
    archive = start.archive
    name = f"{_content_digest(archive)}.tar.gz" if archive else None
    record = _StartRecord(
        format=RUN_FOLDER_FORMAT,
        archive=name,
        base_tree=start.base_tree,
        ignored=[*start.ignored],
        branch_trees=[*start.branch_trees],
    )
    partial = folder.shared / f".{secrets.token_hex(8)}.partial"
    try:
        folder.start_record.write_text(record.model_dump_json(exclude_defaults=True) + "\n")
        if archive and name and not (folder.shared / name).exists():
            folder.shared.mkdir(exist_ok=True)
            shutil.copyfile(archive, partial)
            partial.replace(folder.shared / name)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise StorageError(f"{folder.path} could not be written: {error.strerror}.") from error


def copy_start(source: RunFolder, target: RunFolder) -> None:
    """Copy the repository that a run started from to the shared folder beside `target`.

    Raises:
        ScoringError: If it is missing, or is not the archive that its name stands for.
    """
    if not (source.start_record.exists() and source.has_work):
        return
    name = _read_record(source).archive
    if name and not (target.shared / name).exists():
        start = read_start(source)
        assert start.archive
        if start.archive.is_symlink() or name != f"{_content_digest(start.archive)}.tar.gz":
            raise ScoringError(f"The run's repository is damaged: {start.archive}.")
        store_start(target, start)


def read_start(folder: RunFolder) -> StoredStart:
    """Return what a run started from, in any format of the run's folder.

    Raises:
        ScoringError: If the record cannot be read, or the repository's archive is gone.
    """
    if not folder.start_record.exists():
        return StoredStart(None, folder.base_tree.read_text())
    record = _read_record(folder)
    archive = folder.shared / record.archive if record.archive else None
    if archive and not archive.exists():
        raise ScoringError(
            f"The run's repository is missing: {archive}. When you copy run folders, copy"
            f" `{folder.shared.name}` with them."
        )
    return StoredStart(archive, record.base_tree, record.ignored, record.branch_trees)


def unused_archives(runs: Path, leaving: Collection[Path]) -> list[Path]:
    """Return the shared archives that no run needs once these run folders have lost their work."""
    folders = [RunFolder(record.parent) for record in runs.glob("*/start.json")]
    keeping = [each for each in folders if each.path not in leaving and each.base_pack.exists()]
    try:
        used = {_read_record(folder).archive for folder in keeping}
    except ScoringError:  # That run may need any of them.
        return []
    shared = RunFolder(runs / "any").shared
    return sorted(path for path in shared.glob("*.tar.gz") if path.name not in used)


def _read_record(folder: RunFolder) -> _StartRecord:
    try:
        record = _StartRecord.model_validate_json(folder.start_record.read_bytes())
    except (OSError, ValidationError) as error:
        raise ScoringError(f"{folder.start_record} cannot be read.") from error
    if record.format > RUN_FOLDER_FORMAT:
        raise ScoringError(f"{folder.path} has format {record.format}. Upgrade bench to read it.")
    return record


@functools.cache
def _content_digest(archive: Path) -> str:
    with archive.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
