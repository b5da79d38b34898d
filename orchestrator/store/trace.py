"""What the agents of a run said and did, in full, as the gateway saw it."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.errors import ScoringError
from orchestrator.store.lines import read_lines
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import Event, clip, is_clipped

__all__ = ["Trace", "read_trace"]


@dataclass(frozen=True)
class Trace:
    """A run's events. A method raises `ScoringError` if the text that it needs was not kept."""

    events: list[Event]
    may_be_clipped: bool = False

    def calls(self, tool: str) -> dict[int, Event]:
        """Return the calls of a tool by their position. A skill that did not start is no call."""
        names = ("Agent", "Task") if tool in ("Agent", "Task") else (tool,)
        not_started = {e.call_id for e in self.events if e.error and e.tool == "Skill"}
        return {
            position: event
            for position, event in enumerate(self.events)
            if event.kind == "call" and event.tool in names and event.call_id not in not_started
        }

    def input_of(self, call: Event) -> str:
        """Return a call's input as compact JSON, however the model spaced it."""
        text = self._text(call)
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
        return text

    def answer(self) -> str:
        """Return the messages with which the Worker ended its turns in the last phase."""
        closing = [
            event
            for event, following in pairwise([*self.events, None])
            if event
            and (event.agent, event.kind) == ("worker", "say")
            and event.phase == self.events[-1].phase
            and not (following and (following.agent, following.kind) == ("worker", "call"))
        ]
        return "\n\n".join(map(self._text, closing))

    def transcript(self) -> str:
        return "\n".join(self.entries())

    def entries(self, result_characters: int | None = None) -> list[str]:
        """Return what was said, called and returned. Prompts and phases are the workflow's own."""
        lines = []
        for event in self.events:
            agent = event.agent.partition(":")[0]
            if event.kind == "say":
                lines.append(f"[{agent}] {self._text(event)}")
            elif event.kind == "call":
                lines.append(f"[{agent} calls {event.tool}] {self.input_of(event)}")
            elif event.kind == "result":
                text = self._text(event)
                lines.append(f"[{event.tool} returns] {clip(text, result_characters or len(text))}")
        return lines

    def _text(self, event: Event) -> str:
        if self.may_be_clipped and is_clipped(event.text):
            raise ScoringError("This run's record holds only part of a text that is to be read.")
        return event.text


def read_trace(folder: RunFolder) -> Trace:
    """Return a run's trace. A run from before traces were kept has only its shortened events."""
    if folder.trace.exists():
        return Trace(list(read_lines(folder.trace, Event)))
    if folder.events.exists():
        return Trace(list(read_lines(folder.events, Event)), may_be_clipped=True)
    raise ScoringError("There is no record of what was said and done, as for work done by hand.")
