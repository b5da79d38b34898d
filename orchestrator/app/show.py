"""Reading one stored run."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import StorageError
from orchestrator.store.attempts import read_run
from orchestrator.store.details import ScoringDetails, read_details
from orchestrator.store.finding import find_run
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.run_report import RunReport, build_report

__all__ = ["show"]


def show(results_dir: Path, run_id: str) -> tuple[RunReport, ScoringDetails | None, RunFolder]:
    """Return a run's report, scoring and folder. `run_id` may be part of an id, or the folder."""
    folder = find_run(results_dir, run_id)
    run = read_run(folder)
    if run is None or run.termination_reason is None:
        raise StorageError(f"{folder.path.name} has not ended. If bench was killed, use --resume.")
    return build_report(run, folder), read_details(folder), folder
