"""Ends a run as soon as it is known what the Worker does first."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from orchestrator.gateway.limits import StopRequest
from orchestrator.store.timeline import Event

__all__ = ["FirstReplyWatch"]

_STOP = StopRequest("completed", "The task ends with the first reply.")


class FirstReplyWatch:
    """Halts after the first reply or, if that calls a skill, once the skill has started or failed.

    The skill's result arrives in the Worker's next request, which is then refused and not paid for.
    """

    def __init__(self, halt: Callable[[StopRequest], None]) -> None:
        self._halt = halt
        self._calls_skill = False
        self._reply_ended = False

    def on_event(self, event: Event) -> None:
        if event.agent in ("bench", "developer"):
            return
        if self._reply_ended:
            self._halt(_STOP)
        else:
            self._calls_skill |= event.tool == "Skill"
            # All the events of one reply are recorded in one step of the loop.
            asyncio.get_running_loop().call_soon(self._end_reply)

    def _end_reply(self) -> None:
        self._reply_ended = True
        if not self._calls_skill:
            self._halt(_STOP)
