"""Storing a run. A batch, `bench submit` and `bench rescore` all do it through `store_run`."""

from __future__ import annotations

from collections.abc import Iterable

from structlog import get_logger

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Workflow
from orchestrator.errors import StorageError
from orchestrator.store.fields import Fingerprint
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.run_report import write_report

__all__ = ["store_run"]

log = get_logger(__name__)


def store_run(
    results: Results,
    key: str,
    run: Run,
    fingerprints: Iterable[Fingerprint],
    workflow: Workflow | None = None,
) -> None:
    """Write a run's record and report to its folder, then put the run into the baseline `key`.

    The folder comes first, so that a baseline that cannot be written loses no paid work.

    Args:
        fingerprints: The fields behind the digests that the run carries.
        workflow: The workflow that made the run. Leave it out for a run that the baseline
            already holds.
    """
    folder = results.run_folder(run.run_id)
    results.save(run)
    write_report(run, folder)
    try:
        results.merge(key, run, {digest(each): each for each in fingerprints}, workflow)
    except StorageError as error:
        raise StorageError(f"{error}\nThe run is kept in {folder.path}.") from error
    log.debug("run_stored", run_id=run.run_id, key=key, status=run.status, score=run.score)
