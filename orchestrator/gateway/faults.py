"""Tells failures of the model service from errors that a conversation caused. No I/O."""

from __future__ import annotations

import re
from typing import NamedTuple

__all__ = ["Fault", "FaultTracker", "fault_of"]

_CONTENT_ERROR = re.compile(r"prompt is too long|messages\.\d|\b(image|pdf)\b", re.IGNORECASE)


class Fault(NamedTuple):
    """A failure of the model service. `status` is None if no complete HTTP reply came."""

    text: str
    status: int | None = None

    @property
    def retryable(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


def fault_of(status: int, body: str) -> Fault | None:
    """Return the fault in an error reply, or None if the conversation's content caused it."""
    if status == 413 or (status == 400 and _CONTENT_ERROR.search(body)):
        return None
    return Fault(f"The model service answered {status}: {body}", status)


class FaultTracker:
    """Keeps the fault of each agent's latest request, so that a successful retry clears it."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, Fault | None]] = {}

    @property
    def unresolved(self) -> Fault | None:
        """A fault that no later request has cleared, if there is one."""
        return next((fault for _, fault in self._latest.values() if fault), None)

    def record(self, agent: str, number: int, fault: Fault | None) -> None:
        """Record how a request ended. Requests are numbered in the order they were sent."""
        if agent not in self._latest or number > self._latest[agent][0]:
            self._latest[agent] = (number, fault)
