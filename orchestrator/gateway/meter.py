"""Reads token counts, text and tool calls from a reply as it streams through. No I/O."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any, NamedTuple

from orchestrator.gateway.usage import Part, Usage, billed_parts

__all__ = ["Call", "Meter"]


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
        """Whether the reply reached its end, where its final count belongs."""
        self.model: str | None = None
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
        self._has_final_count = False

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

    @property
    def parts(self) -> list[Part]:
        """The billed parts of the reply so far. A whole reply with no final count is unknown."""
        parts = billed_parts(self._counts)
        if self.exact:
            return parts if self._has_final_count else [Part(None)]
        return parts if parts[-1].usage else [Part(Usage())]

    def finish(self) -> Usage | None:
        """Read what is left of the reply, and return the usage of its last part."""
        self._parse(self._pending.removeprefix(b"data:"))
        return self.parts[-1].usage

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
            case {"type": "message_start", "message": dict(message)}:
                self._on_start(message)
            case {"type": "vertex_event"}:
                pass  # Vertex AI adds it to a stream. A `usage` in it is not the final count.
            case {"type": "content_block_start", "content_block": block}:
                self._on_event(block)
            case {"type": "tool_use" | "server_tool_use", "name": str()}:
                self._calls.append((event, []))
            case {"type": "text", "text": str(text)} | {"delta": {"text": str(text)}}:
                self._texts.append(text)
            case {"delta": {"partial_json": str(part)}} if self._calls:
                self._calls[-1][1].append(part)
            case {"type": "message_stop"}:
                self.stopped = self.exact = True
            case {"content": list(blocks)} if event.get("type", "message") == "message":
                self._on_start(event)
                for block in blocks:
                    self._on_event(block)
                self._on_end(event)
            case {"type": "message_delta"} | {"usage": dict()}:
                self._on_end(event)

    def _on_start(self, message: dict[str, Any]) -> None:
        self.message_id = str(message.get("id"))
        if isinstance(message.get("model"), str):
            self.model = message["model"]
        self._count(message.get("usage"))

    def _on_end(self, event: dict[str, Any]) -> None:
        self.exact = True
        self._has_final_count |= "output_tokens" in self._count(event.get("usage"))

    def _count(self, usage: Any) -> dict[str, Any]:
        """Take in a `usage`, and return the fields that it gives."""
        fields = usage.items() if isinstance(usage, dict) else ()
        given = {name: value for name, value in fields if value is not None}
        # Counts are running totals, so a later one replaces an earlier one. Some gateways write 0
        # for the input counts that they do not repeat, and Claude Code ignores that too.
        for name, value in given.items():
            if value != 0 or name == "output_tokens" or name not in self._counts:
                self._counts[name] = value
        return given
