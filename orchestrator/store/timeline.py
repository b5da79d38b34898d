"""What happened in a run, in order. The host writes it, so the Worker cannot edit it."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import Field

from orchestrator.base_schema import BaseSchema

__all__ = ["Decision", "Event", "clip", "is_clipped"]

_now = partial(datetime.now, UTC)


class Event(BaseSchema):
    """A phase's start, a prompt, something said, a tool's call or result, or the like."""

    time: datetime = Field(default_factory=_now)
    phase: str
    agent: str
    kind: Literal["phase", "prompt", "say", "call", "result", "decision", "compaction"]
    text: str = ""
    tool: str | None = None
    call_id: str | None = None
    error: bool = False
    whole_text: str | None = Field(default=None, exclude=True)
    """The text before it was shortened, on its way to the run's trace."""


class Decision(BaseSchema):
    """One answer of the Developer's."""

    time: datetime = Field(default_factory=_now)
    phase: str
    kind: Literal["question", "reply", "plan", "tool", "done", "max_replies", "fallback"]
    asked: str
    answer: str
    by: Literal["answers", "model", "rules"]
    assumption: str | None = None
    """What the Developer assumed, where neither the task nor the brief gave an answer."""


def clip(text: str, limit: int) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= limit:
        return text
    return (
        f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
    )


def is_clipped(text: str) -> bool:
    """Tell whether a text holds the mark that `clip` leaves."""
    return bool(re.search(r"\n\[[\d,]+ characters left out\]\n", text))
