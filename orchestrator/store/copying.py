"""Copies run folders from someone else's results. Only plain files are copied, and never a link."""

from __future__ import annotations

import secrets
import shutil
from pathlib import Path

from orchestrator.errors import ScoringError, StorageError
from orchestrator.store.attempts import read_run
from orchestrator.store.baseline import joined_copies
from orchestrator.store.results import Results, as_storage_error
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.starts import copy_start

__all__ = ["copy_run_folder"]


def copy_run_folder(run_id: str, source: Results, target: Results) -> bool:
    """Bring a run's folder and its repository along. Return whether the folder was new here.

    A folder that is here already is updated only if the other one has got further.

    Raises:
        StorageError: If the folder or its repository cannot be copied.
    """
    theirs = source.existing_run_folder(run_id)
    if theirs is None:
        return False
    ours = target.run_folder(run_id)
    is_new = not ours.path.exists()
    with as_storage_error(ours.path):
        if is_new or _is_further(theirs, ours):
            partial = ours.path.with_name(f".{secrets.token_hex(8)}.partial")
            try:
                shutil.copytree(theirs.path, partial, ignore=_not_plain)
                if is_new:
                    partial.rename(ours.path)
                else:
                    shutil.copytree(partial, ours.path, dirs_exist_ok=True)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        try:
            copy_start(theirs, ours)
        except ScoringError as error:
            raise StorageError(str(error)) from error
    return is_new


def _is_further(theirs: RunFolder, ours: RunFolder) -> bool:
    their_run, our_run = read_run(theirs), read_run(ours)
    if their_run is None or our_run is None:
        return their_run is not None
    return our_run.status != "running" and joined_copies(our_run, their_run) == their_run != our_run


def _not_plain(folder: str, names: list[str]) -> list[str]:
    paths = [Path(folder, name) for name in names]
    return [
        path.name for path in paths if path.is_symlink() or not (path.is_file() or path.is_dir())
    ]
