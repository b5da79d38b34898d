"""Whether the model service let a run down. No I/O."""

from __future__ import annotations

import re
from typing import NamedTuple

__all__ = ["Fault", "Faults", "fault_of"]

_ABOUT_THE_CONTENT = re.compile(r"prompt is too long|messages\.\d|\b(image|pdf)\b", re.IGNORECASE)


class Fault(NamedTuple):
    text: str
    status: int | None = None

    @property
    def retryable(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


def fault_of(status: int, body: str) -> Fault | None:
    """Return the service's fault in an error, or None if the conversation itself was at fault."""
    if status == 413 or (status == 400 and _ABOUT_THE_CONTENT.search(body)):
        return None
    return Fault(f"The model service answered {status}: {body}", status)


class Faults:
    """How each agent's newest request ended. A fault that a retry got past is forgotten."""

    def __init__(self) -> None:
        self._newest: dict[str, tuple[int, Fault | None]] = {}

    @property
    def standing(self) -> Fault | None:
        return next((fault for _, fault in self._newest.values() if fault), None)

    def note(self, agent: str, number: int, fault: Fault | None) -> None:
        """Note the end of a request. Numbers give the order in which requests were sent."""
        if agent not in self._newest or number > self._newest[agent][0]:
            self._newest[agent] = (number, fault)
