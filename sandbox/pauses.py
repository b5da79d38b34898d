"""An event loop whose clock stands still while the process is paused, as by Ctrl-Z.

Host and harness both run on this loop. So no asyncio timeout, and no time that is measured with
`now`, counts a pause.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

__all__ = ["now", "paused_since", "run"]

TICK_SECONDS = 0.25
PAUSE_SECONDS = 2
"""A gap of this length between two readings of the clock is a pause."""
LONG_PAUSE_SECONDS = 10
"""A pause of this length can make another program give up on a connection."""

_Result = TypeVar("_Result")


class _PausableLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self.long_pauses: list[tuple[float, float]] = []
        """The time of each long pause on this loop's clock, and its length."""
        self._paused_seconds = 0.0
        self._last_reading = time.monotonic()
        self._tick()

    def time(self) -> float:
        reading = time.monotonic()
        gap, self._last_reading = reading - self._last_reading, reading
        if gap >= PAUSE_SECONDS:
            self._paused_seconds += gap
        if gap >= LONG_PAUSE_SECONDS:
            self.long_pauses.append((reading - self._paused_seconds, gap))
        return reading - self._paused_seconds

    def _tick(self) -> None:
        """Keep reading the clock, so that an idle loop is not taken for a paused one."""
        self.call_later(TICK_SECONDS, self._tick)


def run(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run `work` as `asyncio.run` does, on a loop whose clock leaves out pauses."""
    with asyncio.Runner(loop_factory=_PausableLoop) as runner:
        return runner.run(work)


def now() -> float:
    """Return the running loop's time. With no loop running, return `time.monotonic()`."""
    try:
        return asyncio.get_running_loop().time()
    except RuntimeError:
        return time.monotonic()


def paused_since(moment: float) -> float:
    """Return the seconds that were spent in long pauses since a reading of `now`."""
    loop = asyncio.get_running_loop()
    if not isinstance(loop, _PausableLoop):
        return 0
    loop.time()  # A pause that has just ended is found by the next reading.
    return sum(seconds for began, seconds in loop.long_pauses if began >= moment)
