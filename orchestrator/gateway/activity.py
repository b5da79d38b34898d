"""Tracks what the Worker and its subagents do, from their requests and the model's replies."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

from orchestrator.gateway.ledger import Entry
from orchestrator.gateway.limits import StopRequest
from orchestrator.gateway.loops import LoopDetector
from orchestrator.gateway.meter import Call, Meter
from orchestrator.gateway.upstreams.base import Caller, Request
from orchestrator.store.timeline import Event, clip
from orchestrator.units import spending

__all__ = ["Activity"]

TEXT_CHARACTERS = 8000
TOOL_CHARACTERS = 1000

_BUILT_IN_AGENTS = ("general-purpose", "Explore", "Plan")
_SKILL = re.compile(r'"skill":\s*"/?([^"]{1,200})"')


class Activity:
    """Turns one run's requests and replies into timeline events, and detects loops.

    Args:
        note: Receives each event.
        stamp: Returns a digest of the Worker's files.
        max_repeats: How often the same step may repeat while those files stay unchanged.
    """

    def __init__(
        self,
        note: Callable[[Event], None],
        stamp: Callable[[], Awaitable[str]],
        max_repeats: int | None,
    ) -> None:
        self.tool_errors: Counter[str] = Counter()
        self.skills: Counter[str] = Counter()
        self._on_event = note
        self._stamp = stamp
        self._max_repeats = max_repeats
        self._open_calls: dict[str, Call] = {}
        self._launched: deque[tuple[str, str]] = deque(maxlen=100)
        """The prompt and type of each subagent that has been started but not yet identified."""
        self._last_replies: dict[str, str] = {}
        self._loops: defaultdict[tuple[str, str], LoopDetector] = defaultdict(LoopDetector)

    async def on_request(self, request: Request) -> StopRequest | None:
        """Record a request's tool results, and return a `StopRequest` if the agent loops."""
        caller, outputs = request.caller, []
        for call_id, output, error in _tool_results(request.parsed.get("messages")):
            if call := self._open_calls.pop(call_id, None):
                outputs.append(output)
                self._record_result(caller, call, output, error)
        reply = self._last_replies.pop(caller.agent, None)
        if reply is None or self._max_repeats is None:
            return None
        detector = self._loops[caller.agent, caller.phase]
        times = detector.count_step(reply, "\n".join(outputs))
        if times == 1:  # Hashing the files is slow, so it waits until a step repeats.
            return None
        if detector.files_unchanged(await self._stamp()) and times >= self._max_repeats:
            what = f"The same step came {times} times, with no change in the workspace"
            return StopRequest("loop", f"{what}: {clip(reply, 200)}")
        return None

    def on_reply(self, caller: Caller, reply: Meter) -> None:
        """Record the text and the tool calls of a complete reply."""
        text, calls = reply.text, reply.calls
        if text.strip():
            self._record(caller, text, TEXT_CHARACTERS, kind="say")
        for call in calls:
            with suppress(ValueError, KeyError, TypeError):
                if call.name == "Agent":
                    given = json.loads(call.input)
                    self._launched.append((str(given["prompt"]), str(given["subagent_type"])))
            self._open_calls[call.id] = call._replace(input=clip(call.input, TOOL_CHARACTERS))
            self._record(caller, call.input, kind="call", tool=call.name, call_id=call.id)
        self._last_replies[caller.agent] = "\n".join(f"{c.name} {c.input}" for c in calls) or text

    def on_compaction(self, caller: Caller, entry: Entry) -> None:
        """Record that an agent's context was compacted, and what that cost."""
        cost = spending(entry.usage.total if entry.usage else None, entry.cost_usd)
        self._record(caller, f"[Its context was compacted: {cost}]", kind="compaction")

    def subagent_type(self, first_request: dict[str, Any]) -> str | None:
        """Return a custom subagent's type, which its headers omit, by matching its first prompt."""
        match first_request:
            case {"messages": [{"content": content}, *_]}:
                opening = _text(content)
                longest_first = sorted(self._launched, key=lambda each: -len(each[0]))
                for prompt, kind in longest_first:
                    if prompt.strip() in opening and kind not in _BUILT_IN_AGENTS:
                        self._launched.remove((prompt, kind))
                        return kind
        return None

    def _record_result(self, caller: Caller, call: Call, output: str, error: bool) -> None:
        self._record(caller, output, kind="result", tool=call.name, call_id=call.id, error=error)
        if error:
            self.tool_errors[call.name] += 1
        elif call.name == "Skill" and (named := _SKILL.search(call.input)):
            self.skills[named[1]] += 1

    def _record(
        self, caller: Caller, text: str, limit: int = TOOL_CHARACTERS, **fields: Any
    ) -> None:
        fields |= {"text": clip(text, limit), "whole_text": text}
        self._on_event(Event(phase=caller.phase, agent=caller.agent, **fields))


def _tool_results(messages: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield id, text and error flag of each new tool result. `messages` may be malformed."""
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
