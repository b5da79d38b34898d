"""Says in a few words what a run is doing, and how it ended."""

from __future__ import annotations

import json
from contextlib import suppress

from orchestrator.store.records import Run
from orchestrator.store.timeline import Event

__all__ = ["activity", "ending", "gist"]

_GIST_KEYS = ("command", "file_path", "skill", "description", "pattern")


def ending(run: Run) -> str:
    """Return the outcome and its reason. A Worker that finished has not yet passed its tests."""
    failed_checks = bool(run.scorings) and run.scorings[-1].is_pass is False
    outcome = "failed its checks" if failed_checks and run.outcome == "success" else run.outcome
    return f"{outcome or 'ended'} ({run.termination_reason or run.status})"


def activity(event: Event | None) -> str:
    """Return one line on a run's latest event."""
    if event and event.kind == "call":
        return f"{event.tool}: {gist(event.text)}"
    if event and event.kind == "say":
        return f"says: {gist(event.text)}"
    return "waiting for the model" if event else ""


def gist(arguments: str) -> str:
    """Return the most telling argument of a tool call, or the start of any other text."""
    with suppress(ValueError, TypeError, StopIteration, RecursionError):
        given = json.loads(arguments)
        arguments = str(next(given[key] for key in _GIST_KEYS if key in given))
    return " ".join(arguments.split())[:120]
