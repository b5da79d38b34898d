"""Earlier tries at a run: reading what they left, and keeping it out of the next one's way."""

from __future__ import annotations

from pydantic import ValidationError

from orchestrator.errors import StorageError
from orchestrator.store.records import UNSCORED_REASONS, Attempt, Run
from orchestrator.store.run_folder import RunFolder

__all__ = ["read_run", "set_aside"]


def read_run(folder: RunFolder) -> Run | None:
    """Return the run's record, or None if it never began."""
    try:
        return Run.model_validate_json(folder.record.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError) as error:
        raise StorageError(f"{folder.record} cannot be read, and was left as it is.") from error


def set_aside(run: Run, folder: RunFolder) -> list[Attempt]:
    """Move a failed try's files to `attempts/N`, and return all the tries with it."""
    place = folder.attempts / str(len(run.attempts) + 1)
    try:
        place.mkdir(parents=True, exist_ok=True)
        for path in set(folder.path.iterdir()) - {folder.attempts, folder.record}:
            path.replace(place / path.name)
    except OSError as error:
        raise StorageError(f"{place}: {error.strerror}.") from error
    known = run.termination_reason in UNSCORED_REASONS
    attempt = Attempt(
        termination_reason=(known and run.termination_reason) or "cancelled",
        detail=run.detail if known else "bench was killed.",
        total_tokens=run.metrics.total_tokens,
        total_cost_usd=run.metrics.total_cost_usd,
    )
    return [*run.attempts, attempt]
