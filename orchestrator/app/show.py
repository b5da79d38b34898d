"""Reading one run, stored or still running."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import StorageError
from orchestrator.store.attempts import read_run
from orchestrator.store.details import read_details
from orchestrator.store.finding import FolderElsewhereError, find_run, results_of
from orchestrator.store.following import follow_events
from orchestrator.store.run_report import ShownRun, build_report
from orchestrator.store.timeline import Event

__all__ = ["follow", "show"]


def show(results_dir: Path, run_id: str) -> ShownRun:
    """Return what is known of a run. `run_id` may be part of an id, or the run's folder."""
    try:
        folder = find_run(results_dir, run_id)
    except FolderElsewhereError as stored:
        # The id comes from a file that anyone may have written, so it is not used as a path.
        report = build_report(stored.run, stored.results.run_folder(".elsewhere"))
        return ShownRun(stored.run, report, None, None, stored.results.scripted)
    run = read_run(folder)
    if run is None or run.termination_reason is None:
        raise StorageError(
            f"{folder.path.name} has not ended. --follow shows a run while it goes on. If bench was"
            " killed, use `bench run --resume`."
        )
    report = build_report(run, folder)
    return ShownRun(run, report, read_details(folder), folder, results_of(folder).scripted)


def follow(results_dir: Path, run_id: str) -> Iterator[Event]:
    """Yield a run's events as they happen, until the run is stored."""
    with suppress(FolderElsewhereError):
        yield from follow_events(find_run(results_dir, run_id))
