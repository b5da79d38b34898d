"""Earlier attempts at a run: reading their record, and archiving their files."""

from __future__ import annotations

from pydantic import ValidationError

from orchestrator.errors import StorageError
from orchestrator.store.records import Attempt, Reason, Run
from orchestrator.store.run_folder import RunFolder

__all__ = ["archive_attempt", "read_run"]


def read_run(folder: RunFolder) -> Run | None:
    """Return the run's record, or None if it never began."""
    try:
        return Run.model_validate_json(folder.record.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError) as error:
        raise StorageError(f"{folder.record} cannot be read, and was left as it is.") from error


def archive_attempt(run: Run, folder: RunFolder, reason: Reason, detail: str) -> list[Attempt]:
    """Move a failed attempt's files to `attempts/N`. Returns the run's attempts, with this one."""
    archive = folder.attempts / str(len(run.attempts) + 1)
    try:
        archive.mkdir(parents=True, exist_ok=True)
        for path in set(folder.path.iterdir()) - {folder.attempts, folder.record}:
            path.replace(archive / path.name)
    except OSError as error:
        raise StorageError(f"{archive}: {error.strerror}.") from error
    attempt = Attempt(
        termination_reason=reason,
        detail=detail or None,
        total_tokens=run.metrics.total_tokens,
        total_cost_usd=run.metrics.total_cost_usd,
    )
    return [*run.attempts, attempt]
