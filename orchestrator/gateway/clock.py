"""Measures a run's duration, excluding pauses and the time spent waiting for the model service."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sandbox.pauses import now

__all__ = ["Clock"]


class Clock:
    """A stopwatch from which waits can be excluded. It reads zero until it is started."""

    def __init__(self) -> None:
        self.started = False
        self._began = self._excluded_until = self._excluded = 0.0
        self._ended: float | None = None
        self._open_waits: list[float] = []

    def start(self) -> None:
        if not self.started:
            self.started = True
            self._began = self._excluded_until = now()

    def stop(self) -> None:
        self._exclude_open_waits()
        self._ended = self._now()

    def exclude(self, since: float, until: float) -> None:
        """Exclude a time span, which may end in the future and may overlap earlier ones."""
        if self.started and self._ended is None:
            self._excluded += max(0, until - max(since, self._excluded_until))
            self._excluded_until = max(until, self._excluded_until)

    @contextmanager
    def excluding(self) -> Iterator[None]:
        """Exclude the time spent inside the `with` block."""
        self._open_waits.append(since := now())
        try:
            yield
        finally:
            self._exclude_open_waits()
            self._open_waits.remove(since)

    @property
    def waited(self) -> float:
        self._exclude_open_waits()
        return self._excluded - max(0, self._excluded_until - self._now())

    @property
    def elapsed(self) -> float:
        return max(0, self._now() - self._began - self.waited) if self.started else 0

    def _exclude_open_waits(self) -> None:
        if self._open_waits:
            self.exclude(self._open_waits[0], now())

    def _now(self) -> float:
        return self._ended or now()
