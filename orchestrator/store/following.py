"""Reads a run's events while they are being written."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError

from orchestrator.store.attempts import read_run
from orchestrator.store.batches import unfinished, unfinished_batches
from orchestrator.store.finding import results_of
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import Event

__all__ = ["follow_events", "latest_event"]

_POLL_SECONDS = 0.25
_TAIL_BYTES = 64 << 10


def latest_event(folder: RunFolder) -> Event | None:
    """Return the last thing that a run's Worker said or called, or the last prompt it got."""
    with suppress(OSError), folder.events.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        events = [each for each in _parse(file.readlines()) if each.kind != "result"]
        return events[-1] if events else None
    return None


def follow_events(folder: RunFolder) -> Iterator[Event]:
    """Yield a run's events from the first, until the run ends or its bench is gone."""
    position, attempt = 0, 0
    while True:
        run = read_run(folder)
        is_running = bool(run and run.status == "running" and _is_held(folder, run.evaluation_id))
        if run and len(run.attempts) != attempt:  # Each attempt begins a new file.
            position, attempt = 0, len(run.attempts)
        with suppress(FileNotFoundError), folder.events.open("rb") as file:
            file.seek(position)
            lines = [line for line in file if line.endswith(b"\n")]
            position += sum(map(len, lines))
            yield from _parse(lines)
        if not is_running:
            return
        time.sleep(_POLL_SECONDS)


def _is_held(folder: RunFolder, batch_id: str | None) -> bool:
    """Return whether a process is at work on the run's batch."""
    results = results_of(folder)
    has_journal = any(each.id == batch_id for each in unfinished_batches(results).values())
    return has_journal and all(each.id != batch_id for each in unfinished(results))


def _parse(lines: list[bytes]) -> Iterator[Event]:
    for line in lines:
        with suppress(ValidationError):
            yield Event.model_validate_json(line)
