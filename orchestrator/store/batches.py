"""The journal of a batch, which is kept until the batch finishes so that it can be resumed."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from orchestrator.errors import StorageError
from orchestrator.stats.sequential import Question
from orchestrator.store.baseline import Screening
from orchestrator.store.fields import Fingerprint, Record
from orchestrator.store.results import Results

__all__ = [
    "BatchOptions",
    "Journal",
    "PlannedRun",
    "new_batch_id",
    "to_resume",
    "unfinished",
    "unfinished_batches",
]


def new_batch_id() -> str:
    """Return an id that sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(2)}"


class BatchOptions(Record):
    """The options of `bench run` that say which runs are wanted."""

    runs: int = 5
    workflows: list[str] = Field(default_factory=list)
    tasks: list[str] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    version: str | None = None
    plugins: list[str] = Field(default_factory=list)
    engine: str = "docker"
    jobs: int = 1
    retries: int = 2
    until_decided: bool = False
    question: Question | None = None
    informative: bool = False
    max_cost: float | None = None
    baseline_limit: int | None = None
    base: str | None = None
    base_commit: str | None = None
    """The commit that `base` named at the start, which a resumed batch keeps."""
    allow_broken: bool = False


class PlannedRun(Record):
    """One run of a batch. It keeps its id through all attempts, so it is never stored twice."""

    run_id: str
    key: str
    task: str
    repeat: int


class Journal(Record):
    """The options and the planned runs of one batch. The field names are stored keys."""

    format: int = 1
    id: str = Field(default_factory=new_batch_id)
    order: BatchOptions
    slots: list[PlannedRun] = Field(default_factory=list)
    work: dict[str, Fingerprint] = Field(default_factory=dict)
    """The work fingerprints at the start, under the name "BASELINE_KEY TASK_ID"."""
    screening: Screening | None = None
    """The tasks that `--informative` chose, if it left any out."""

    @contextmanager
    def held(self, results: Results) -> Iterator[None]:
        """Lock the batch, so that no other process resumes it. A kill releases the lock."""
        lock = _lock(self._path(results))
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(f"Another bench is at work on the batch {self.id}.") from None
        try:
            yield
        finally:
            if not self._path(results).exists():
                Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def save(self, results: Results) -> None:
        results.write(self._path(results), self.model_dump_json())

    def close(self, results: Results) -> None:
        """Delete the journal of a batch that has finished."""
        self._path(results).unlink(missing_ok=True)

    def _path(self, results: Results) -> Path:
        return _folder(results) / f"{self.id}.json"


def unfinished_batches(results: Results) -> dict[Path, Journal]:
    """Return the journals of the batches that are running or can be resumed."""
    journals = {}
    for path in sorted(_folder(results).glob("[!.]*.json")):
        try:
            journals[path] = Journal.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValidationError) as error:
            raise StorageError(f"{path} cannot be read. Remove it to give its batch up.") from error
    return journals


def unfinished(results: Results) -> list[Journal]:
    """Return the batches that can be resumed, the newest last."""
    journals = []
    for path, journal in unfinished_batches(results).items():
        with suppress(Timeout), _lock(path):
            journals.append(journal)
    return journals


def to_resume(results: Results) -> list[Journal]:
    """Return the batches that can be resumed, the newest last, or none if all are finished.

    Raises:
        StorageError: If no batch can be resumed for another reason than that all are finished.
    """
    if journals := unfinished(results):
        return journals
    if locked := list(unfinished_batches(results).values()):
        raise StorageError(f"Another bench is at work on the batch {locked[0].id}.")
    if not results.scripted and unfinished_batches(results.scripted_twin()):
        raise StorageError("The unfinished batch is scripted. Give its --model-script again.")
    if not results.keys():
        raise StorageError(f"No batch has begun in {results.folder}. Run it without --resume.")
    return []


def _folder(results: Results) -> Path:
    return results.run_folder(".batches").path


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), timeout=0)
