"""Exporting one run's conversation."""

from __future__ import annotations

import json
from pathlib import Path

from structlog import get_logger

from orchestrator.errors import StorageError
from orchestrator.report.atif import trajectory
from orchestrator.store.attempts import read_run
from orchestrator.store.finding import find_run

__all__ = ["export"]

log = get_logger(__name__)


def export(results_dir: Path, run_id: str) -> str:
    """Return a run's conversation as the text of an ATIF trajectory."""
    folder = find_run(results_dir, run_id)
    run = read_run(folder)
    if run is None or run.termination_reason is None:
        raise StorageError(f"{folder.path.name} has not ended, so it has no transcript yet.")
    scripted = folder.path.resolve().parent.parent.name == "scripted"
    content, omissions = trajectory(run, folder, scripted=scripted)
    for omission in omissions:
        log.warning("trajectory_incomplete", message=omission, run_id=run.run_id)
    return json.dumps(content, indent=1) + "\n"
