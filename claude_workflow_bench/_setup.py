"""The changes to the caller's process that last only as long as a call to bench."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import structlog

from claude_workflow_bench._packages import own_packages
from orchestrator import logs
from orchestrator.interrupts import restoring_signal_handlers
from orchestrator.report.console import show_event

__all__ = ["process_setup"]

_lock = threading.Lock()
_undo = ExitStack()
_active_calls = 0


@contextmanager
def process_setup() -> Iterator[None]:
    """Set up imports and logging for a call, and restore the signal handlers after it.

    Calls in several threads share the set-up: the first makes it, and the last undoes it.
    """
    global _active_calls
    with _lock:
        if not _active_calls:
            handler = logs.forwarder() if structlog.is_configured() else show_event
            _undo.enter_context(own_packages())
            _undo.enter_context(logs.routed_to(handler))
        _active_calls += 1
    try:
        with restoring_signal_handlers():
            yield
    finally:
        with _lock:
            _active_calls -= 1
            if not _active_calls:
                _undo.close()
