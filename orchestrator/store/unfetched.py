"""The list of this user's runs whose finished work may exist only in a box.

`bench clean` is given no results folder, so the list is in the user's cache. An entry is only a
link to a run's folder: the record in that folder says whether the box is still needed.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.errors import StorageError
from orchestrator.store.attempts import read_run
from orchestrator.store.run_folder import RunFolder

__all__ = ["forget_run", "remember_run", "unfetched_runs"]

log = get_logger(__name__)


def remember_run(folder: RunFolder) -> None:
    """Add a run to the list. A cache that cannot be written does not fail the run."""
    entry = _list_folder() / folder.path.name
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.unlink(missing_ok=True)
        entry.symlink_to(folder.path)
    except OSError:
        log.debug("unfetched_run_not_listed", exc_info=True)


def forget_run(folder: RunFolder) -> None:
    with suppress(OSError):
        (_list_folder() / folder.path.name).unlink()


def unfetched_runs() -> dict[str, RunFolder]:
    """Return, by run id, the folders of the runs that a resume would finish from their boxes."""
    listed = {entry.name: RunFolder(entry.resolve()) for entry in _list_folder().glob("*")}
    return {run_id: folder for run_id, folder in listed.items() if _needs_its_box(folder)}


def _needs_its_box(folder: RunFolder) -> bool:
    try:
        run = read_run(folder)
    except StorageError:
        return True  # Nobody can tell, and a removal cannot be undone.
    if run is None or not run.worker_finished or run.status == "completed":
        return False
    # A Harbor task is scored on a snapshot of the box, which only the engine has.
    return not folder.has_work or folder.snapshot.exists()


def _list_folder() -> Path:
    return folders.cache_path("unfetched")
