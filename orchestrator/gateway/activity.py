"""What the Worker and its subagents do, read off their traffic with the model."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

from orchestrator.gateway.limits import Halt
from orchestrator.gateway.loops import Loops
from orchestrator.gateway.meter import Call, Meter
from orchestrator.gateway.upstream import Caller, Request
from orchestrator.store.timeline import Event, clip

__all__ = ["Activity"]

TEXT_CHARACTERS = 8000
TOOL_CHARACTERS = 1000

_BUILT_IN_AGENTS = ("general-purpose", "Explore", "Plan")
_SKILL = re.compile(r'"skill":\s*"/?([^"]{1,200})"')


class Activity:
    """Turns one run's requests and replies into events, and stops it when it goes round in a loop.

    Args:
        note: Takes each event.
        stamp: Returns the state of the Worker's files.
        max_repeats: How often the same step may come with no change in them.
    """

    def __init__(
        self,
        note: Callable[[Event], None],
        stamp: Callable[[], Awaitable[str]],
        max_repeats: int | None,
    ) -> None:
        self.tool_errors: Counter[str] = Counter()
        self.skills: Counter[str] = Counter()
        self._note = note
        self._stamp = stamp
        self._max_repeats = max_repeats
        self._open_calls: dict[str, Call] = {}
        self._sent_off: deque[tuple[str, str]] = deque(maxlen=100)
        self._last_replies: dict[str, str] = {}
        self._loops: defaultdict[tuple[str, str], Loops] = defaultdict(Loops)

    async def before(self, request: Request) -> Halt | None:
        """Take the results that a request brings, and return the reason not to send it, if any."""
        caller, outputs = request.caller, []
        for call_id, output, error in _results(request.parsed.get("messages")):
            if call := self._open_calls.pop(call_id, None):
                outputs.append(output)
                self._settle(caller, call, output, error)
        reply = self._last_replies.pop(caller.agent, None)
        if reply is None or self._max_repeats is None:
            return None
        loops = self._loops[caller.agent, caller.phase]
        times = loops.step(reply, "\n".join(outputs))
        if times > 1 and loops.stands_still(await self._stamp()) and times >= self._max_repeats:
            what = f"The same step came {times} times, with no change in the workspace"
            return Halt("loop", f"{what}: {clip(reply, 200)}")
        return None

    def after(self, caller: Caller, reply: Meter) -> None:
        """Take a whole reply."""
        text, calls = reply.text, reply.calls
        if text.strip():
            self._event(caller, kind="say", text=clip(text, TEXT_CHARACTERS))
        for call in calls:
            with suppress(ValueError, KeyError, TypeError):
                if call.name == "Agent":
                    given = json.loads(call.input)
                    self._sent_off.append((str(given["prompt"]), str(given["subagent_type"])))
            self._open_calls[call.id] = call._replace(input=clip(call.input, TOOL_CHARACTERS))
            shown = self._open_calls[call.id].input
            self._event(caller, kind="call", text=shown, tool=call.name, call_id=call.id)
        self._last_replies[caller.agent] = "\n".join(f"{c.name} {c.input}" for c in calls) or text

    def subagent_type(self, first_request: dict[str, Any]) -> str | None:
        """Return the type that a new subagent was started as. Its headers only say `custom`."""
        match first_request:
            case {"messages": [{"content": content}, *_]}:
                opening = _text(content)
                for each in sorted(self._sent_off, key=lambda each: -len(each[0])):
                    if each[0].strip() in opening and each[1] not in _BUILT_IN_AGENTS:
                        self._sent_off.remove(each)
                        return each[1]
        return None

    def _settle(self, caller: Caller, call: Call, output: str, error: bool) -> None:
        text = clip(output, TOOL_CHARACTERS)
        self._event(caller, kind="result", text=text, tool=call.name, call_id=call.id, error=error)
        if error:
            self.tool_errors[call.name] += 1
        elif call.name == "Skill" and (named := _SKILL.search(call.input)):
            self.skills[named[1]] += 1

    def _event(self, caller: Caller, **fields: Any) -> None:
        self._note(Event(phase=caller.phase, agent=caller.agent, **fields))


def _results(messages: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield id, text and failure of the tool results after the last reply. Any shape may come."""
    for message in reversed(messages if isinstance(messages, list) else []):
        match message:
            case {"role": "assistant"}:
                return
            case {"content": list(blocks)}:
                for block in blocks:
                    match block:
                        case {"type": "tool_result", "tool_use_id": str(call_id)}:
                            yield call_id, _text(block.get("content")), bool(block.get("is_error"))


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return str(content or "")
    parts = (part for part in content if isinstance(part, dict))
    return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in parts)
