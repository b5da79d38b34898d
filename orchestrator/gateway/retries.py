"""Decides whether and when to retry a request that the model service failed. No I/O."""

from __future__ import annotations

import random
from collections.abc import Mapping
from contextlib import suppress

from orchestrator.gateway.faults import Fault
from sandbox.pauses import now

__all__ = ["PATIENCE_SECONDS", "RetryPolicy"]

PATIENCE_SECONDS = 300
ERROR_TRIES = 5
LONGEST_WAIT_SECONDS = 60


class RetryPolicy:
    """A rate limit pauses every request of the batch. Any other fault delays only its request."""

    def __init__(self, patience_seconds: float = PATIENCE_SECONDS) -> None:
        self.abandoned_rate_limit: Fault | None = None
        """The rate or spending limit that was given up on. No run should start while it is set."""
        self.patience_seconds = patience_seconds
        self.paused_until = 0.0
        """The time, on the clock of `now`, before which no request may be sent."""

    def note_success(self) -> None:
        """Forget a rate limit, since a request got through.

        An empty account is not forgotten, since that request may have begun before it ran out.
        """
        if self.abandoned_rate_limit and not self.abandoned_rate_limit.stops_the_batch:
            self.abandoned_rate_limit = None

    def retry_at(
        self, fault: Fault, headers: Mapping[str, str], tries: int, since: float
    ) -> float | None:
        """Return when to retry a request that was first sent at `since`, or None to give up."""
        rate_limited = fault.status in (429, 529)
        retry_at = now() + _backoff_seconds(tries, headers)
        retryable = fault.retryable and headers.get("x-should-retry") != "false"
        out_of_time = retry_at - since > self.patience_seconds
        out_of_tries = tries >= ERROR_TRIES and not rate_limited
        if not retryable or out_of_time or out_of_tries:
            if rate_limited or fault.stops_the_batch:
                self.abandoned_rate_limit = fault
            return None
        if rate_limited:
            self.paused_until = max(self.paused_until, retry_at)
        return retry_at


def _backoff_seconds(tries: int, headers: Mapping[str, str]) -> float:
    seconds: float = min(LONGEST_WAIT_SECONDS, 2 ** min(tries - 1, 10)) * random.uniform(0.75, 1)
    with suppress(KeyError, ValueError):
        seconds = max(seconds, float(headers["retry-after"]))
    return seconds
