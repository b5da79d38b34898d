"""A run's time, without what it spent waiting for the model service."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["Clock"]


class Clock:
    """Stands at zero until it is started."""

    def __init__(self) -> None:
        self.started = False
        self._began = self._excused_until = self._excused = 0.0
        self._ended: float | None = None
        self._waits: list[float] = []

    def start(self) -> None:
        if not self.started:
            self.started = True
            self._began = self._excused_until = time.monotonic()

    def stop(self) -> None:
        self._excuse_waits()
        self._ended = self._now()

    def excuse(self, since: float, until: float) -> None:
        """Leave out a span, which may reach into the future and overlap earlier ones."""
        if self.started and self._ended is None:
            self._excused += max(0, until - max(since, self._excused_until))
            self._excused_until = max(until, self._excused_until)

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """Leave out a wait whose length is not known beforehand."""
        self._waits.append(since := time.monotonic())
        try:
            yield
        finally:
            self._excuse_waits()
            self._waits.remove(since)

    @property
    def waited(self) -> float:
        self._excuse_waits()
        return self._excused - max(0, self._excused_until - self._now())

    @property
    def elapsed(self) -> float:
        return max(0, self._now() - self._began - self.waited) if self.started else 0

    def _excuse_waits(self) -> None:
        if self._waits:
            self.excuse(self._waits[0], time.monotonic())

    def _now(self) -> float:
        return self._ended or time.monotonic()
