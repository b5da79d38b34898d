"""Tells failures of the model service from errors that a conversation caused. No I/O."""

from __future__ import annotations

import re
from typing import NamedTuple

__all__ = ["BYPASSED", "Fault", "FaultTracker", "fault_of", "status_of_error"]

BYPASSED = (
    "Claude Code sent its requests past bench's gateway, so they cannot be counted or limited."
    " Check whether Claude Code's managed settings choose a provider or an endpoint."
)

_CONTENT_ERROR = re.compile(
    r"(prompt|input) is too long|messages\.\d|\b(image|pdf)\b", re.IGNORECASE
)
_EMPTY_ACCOUNT = re.compile(
    r"credit balance is too low|reached your .{0,30}usage limits|spend_limit_reached", re.IGNORECASE
)
_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class Fault(NamedTuple):
    """A failure of the model service."""

    text: str
    status: int | None = None
    """The Claude API's status for this kind of failure. None if no complete HTTP reply came."""
    empty_account: bool = False
    """Whether the account is out of credit or at its spending limit, which no wait mends."""
    wrong_setup: bool = False
    """Whether a certificate or the proxy's login was refused, which no wait mends either."""

    @property
    def stops_the_batch(self) -> bool:
        return self.empty_account or self.wrong_setup

    @property
    def retryable(self) -> bool:
        may_pass = self.status is None or self.status == 429 or self.status >= 500
        return may_pass and not self.stops_the_batch


def status_of_error(kind: str) -> int:
    """Return the HTTP status that goes with a type of error, for one that came inside a stream."""
    return _STATUS_OF_ERROR.get(kind, 500)


def fault_of(status: int, body: str, usual_status: int | None = None) -> Fault | None:
    """Return the fault in an error reply, or None if the conversation's content caused it.

    Args:
        usual_status: The Claude API's status for the same error, if a cloud has another.
    """
    text = f"The model service answered {status}: {body[:500]}"
    status = usual_status or status
    if status == 413 or (status == 400 and _CONTENT_ERROR.search(body)):
        return None
    empty_account = status == 402 or bool(_EMPTY_ACCOUNT.search(body))
    return Fault(text, status, empty_account)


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
