"""How long a batch holds back after the model service has failed a request. No I/O."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping
from contextlib import suppress

from orchestrator.gateway.faults import Fault

__all__ = ["PATIENCE_SECONDS", "RetryPolicy"]

PATIENCE_SECONDS = 300
ERROR_TRIES = 5
LONGEST_WAIT_SECONDS = 60


class RetryPolicy:
    """A rate limit holds back every request of the batch; another fault, only the one it hit."""

    def __init__(self, patience_seconds: float = PATIENCE_SECONDS) -> None:
        self.gave_up: Fault | None = None
        """A rate limit that outlasted the patience. No new run should start."""
        self.patience_seconds = patience_seconds
        self._until = 0.0

    def holds_until(self) -> float:
        return self._until

    def retry_at(
        self, fault: Fault, headers: Mapping[str, str], tries: int, since: float
    ) -> float | None:
        """Return when to send again a request first sent at `since`, or None to give it up."""
        limited = fault.status in (429, 529)
        wait = min(LONGEST_WAIT_SECONDS, 2 ** min(tries - 1, 10)) * random.uniform(0.75, 1)
        with suppress(KeyError, ValueError):
            wait = max(wait, float(headers["retry-after"]))
        when = time.monotonic() + wait
        hopeless = headers.get("x-should-retry") == "false" or when - since > self.patience_seconds
        if hopeless or not fault.retryable or (tries >= ERROR_TRIES and not limited):
            self.gave_up = fault if limited else self.gave_up
            return None
        if limited:
            self._until = max(self._until, when)
        return when
