"""Reads `transcript.jsonl`, which the Worker could write to and a kill may have cut short."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import ConfigDict, Field, JsonValue

from orchestrator.base_schema import BaseSchema

__all__ = ["MAX_BYTES", "MAX_LINE_BYTES", "Block", "Line", "Transcript", "text_of"]

MAX_LINE_BYTES = 8_000_000
MAX_BYTES = 200_000_000


class _LenientSchema(BaseSchema):
    model_config = ConfigDict(extra="ignore")


class Block(_LenientSchema):
    type: str
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: dict[str, JsonValue] = Field(default_factory=dict)
    tool_use_id: str | None = None
    content: JsonValue = None
    is_error: bool | None = None


class _Message(_LenientSchema):
    id: str | None = None
    model: str | None = None
    content: str | list[Block]


class Line(_LenientSchema):
    type: str
    subtype: str | None = None
    timestamp: datetime | None = None
    phase: str | None = None
    parent_tool_use_id: str | None = None
    subagent_type: str | None = None
    claude_code_version: str | None = None
    synthetic: bool | None = Field(default=None, alias="isSynthetic")
    message: _Message | str | None = None

    @property
    def reply(self) -> _Message:
        return self.message if isinstance(self.message, _Message) else _Message(content=[])

    @property
    def blocks(self) -> list[Block]:
        content = self.reply.content
        return [Block(type="text", text=content)] if isinstance(content, str) else content


class Transcript:
    """Yields the lines that can be read. Afterwards, `notes` says which were left out."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self._path = path

    def __iter__(self) -> Iterator[Line]:
        too_long = broken = 0
        ends_line = True
        with self._path.open("rb") as file:
            while file.tell() < MAX_BYTES and (raw := file.readline(MAX_LINE_BYTES + 1)):
                starts_line = ends_line
                ends_line = raw.endswith(b"\n") or len(raw) <= MAX_LINE_BYTES
                if starts_line and not ends_line:
                    too_long += 1
                elif starts_line and raw.strip():
                    try:
                        yield _parse(raw)
                    except (ValueError, RecursionError):
                        broken += 1
            if file.read(1):
                self.notes.append(f"The transcript was read up to {MAX_BYTES // 10**6} MB only.")
        if too_long:
            self.notes.append(
                f"{too_long} line(s) over {MAX_LINE_BYTES // 10**6} MB were left out."
            )
        if broken:
            self.notes.append(f"{broken} line(s) that could not be read were left out.")


def text_of(content: JsonValue) -> str:
    """Return a tool result's text. Other parts, such as images, are only named."""
    match content:
        case None:
            return ""
        case str(text) | {"text": str(text)}:
            return text
        case list():
            return "\n".join(map(text_of, content))
        case {"type": str(kind)}:
            return f"[{kind}]"
    return json.dumps(content, ensure_ascii=False)


def _parse(raw: bytes) -> Line:
    # Output that was cut inside an emoji holds a lone surrogate, which pydantic's parser refuses.
    clean = json.dumps(json.loads(raw), ensure_ascii=False, allow_nan=False)
    return Line.model_validate_json(clean.encode(errors="replace"))
