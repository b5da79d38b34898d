"""The debug log of a batch: every event, with tracebacks and without credentials."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator import logs
from orchestrator.errors import BenchError
from orchestrator.store.results import Results

__all__ = ["debug_log", "debug_log_path"]

log = get_logger(__name__)


def debug_log_path(results: Results, batch_id: str) -> Path:
    """Return the path of a batch's log, in the `runs` folder, which git ignores."""
    return results.run_folder(".logs").path / f"{batch_id}.log"


@contextmanager
def debug_log(results: Results, batch_id: str) -> Iterator[None]:
    """Append events to the batch's log. An unexpected error gets a note that names the log."""
    file = _LogFile(debug_log_path(results, batch_id), batch_id)
    with bound_contextvars(batch_id=batch_id), logs.handled_by(file.add):
        log.debug("debug_log_opened", results=str(results.folder))
        try:
            yield
        except (BenchError, KeyboardInterrupt):
            log.debug("batch_stopped", exc_info=True)
            raise
        except Exception as error:
            with suppress(BenchError):
                results.make_ready()
            log.debug("batch_crashed", exc_info=True)
            if file.path.exists():
                error.add_note(f"The debug log has the traceback: {file.path}")
            raise


class _LogFile:
    """Keeps lines in memory until `runs` exists, so that a refused batch leaves no folder."""

    def __init__(self, path: Path, batch_id: str) -> None:
        self.path = path
        self._batch_id = batch_id
        self._unwritten: list[str] = []
        self._lock = threading.Lock()

    def add(self, event: logs.Event) -> None:
        if event.get("batch_id", self._batch_id) != self._batch_id:
            return  # Another thread is running another batch.
        # A log that cannot be written must not cost a paid run.
        with self._lock, suppress(OSError):
            self._unwritten.append(f"{logs.render(event)}\n")
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(self._unwritten)
            self._unwritten.clear()
