"""Reads token counts, text and tool calls from a reply as it streams through. No I/O."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any, NamedTuple

from orchestrator.base_schema import BaseSchema
from orchestrator.config.models import Price

__all__ = ["Call", "Meter", "Usage"]

_CACHE_WRITE_FACTOR = 1.25
_ONE_HOUR_CACHE_SURCHARGE = 0.6
_LONG_PROMPT_TOKENS = 100_000
_WEB_SEARCH_USD = 0.01


class Usage(BaseSchema):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    web_searches: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def cost_usd(self, price: Price | None) -> float | None:
        """Return the cost, or None if the price is unknown."""
        if price is None:
            return None if self.total else 0.0
        write = (
            price.input * _CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
        )
        written = self.cache_write + self.cache_write_1h * _ONE_HOUR_CACHE_SURCHARGE
        micro_usd = self.input * price.input + written * write + self.output * price.output
        micro_usd += self.cache_read * price.cache_read
        if self.total - self.output > _LONG_PROMPT_TOKENS:
            micro_usd *= price.long_prompt_factor
        return micro_usd / 1e6 + self.web_searches * _WEB_SEARCH_USD


class Call(NamedTuple):
    """A tool call in a reply."""

    id: str
    name: str
    input: str
    """The tool's input, as JSON."""


class Meter:
    """Meters one reply, either an event stream or plain JSON, fed in chunks of any size."""

    def __init__(self, *, streamed: bool) -> None:
        self.exact = False
        """Whether the reply's final count arrived."""
        self.message_id: str | None = None
        self.stopped = False
        """Whether the stream's last event arrived."""
        self.stop_reason: str | None = None
        self.error: dict[str, Any] | None = None
        """The error that the service sent in place of the rest of the reply."""
        self._texts: list[str] = []
        self._calls: list[tuple[dict[str, Any], list[str]]] = []
        self._streamed = streamed
        self._pending = bytearray()
        self._counts: dict[str, Any] = {}

    @property
    def text(self) -> str:
        return "".join(self._texts)

    @property
    def calls(self) -> list[Call]:
        return [
            Call(
                str(block.get("id")),
                block["name"],
                "".join(parts) or json.dumps(block.get("input")),
            )
            for block, parts in self._calls
        ]

    @property
    def tools(self) -> list[str]:
        return [block["name"] for block, _ in self._calls]

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._parse(line[5:])

    def finish(self) -> Usage:
        self._parse(self._pending.removeprefix(b"data:"))
        counts = self._counts
        return Usage(
            input=counts.get("input_tokens", 0),
            output=counts.get("output_tokens", 0),
            cache_read=counts.get("cache_read_input_tokens", 0),
            cache_write=counts.get("cache_creation_input_tokens", 0),
            cache_write_1h=counts.get("ephemeral_1h_input_tokens", 0),
            web_searches=counts.get("web_search_requests", 0),
        )

    def _parse(self, text: bytearray) -> None:
        with suppress(ValueError):
            event = json.loads(text)
            self._note_ending(event)
            self._on_event(event)

    def _note_ending(self, event: Any) -> None:
        match event:
            case {"type": "error", "error": dict(error)}:
                self.error = error
            case {"stop_reason": str(reason)} | {"delta": {"stop_reason": str(reason)}}:
                self.stop_reason = reason

    def _on_event(self, event: Any) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)} as message}:
                self.message_id = str(message.get("id"))
                self._count(usage)
            case {"type": "content_block_start", "content_block": block}:
                self._on_event(block)
            case {"type": "tool_use" | "server_tool_use", "name": str()}:
                self._calls.append((event, []))
            case {"type": "text", "text": str(text)} | {"delta": {"text": str(text)}}:
                self._texts.append(text)
            case {"delta": {"partial_json": str(part)}} if self._calls:
                self._calls[-1][1].append(part)
            case {"type": "message_stop"}:
                self.stopped = True
            case {"content": list(blocks), "usage": usage}:  # A whole message.
                self.message_id = str(event.get("id"))
                for each in [*blocks, {"usage": usage}]:
                    self._on_event(each)
            case {"usage": dict(usage)}:  # The closing `message_delta`.
                self._count(usage)
                self.exact = True

    def _count(self, usage: dict[str, Any]) -> None:
        # Counts are running totals, so a later one replaces an earlier one.
        for name, value in usage.items():
            if name in ("cache_creation", "server_tool_use") and isinstance(value, dict):
                self._count(value)
            elif isinstance(value, int):
                self._counts[name] = value
