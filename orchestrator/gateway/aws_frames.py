"""Reads Bedrock's streams, which wrap each event of the Messages API in a binary frame. No I/O.

A frame is its length, its headers' length and a checksum, then headers, payload and a checksum.
"""

from __future__ import annotations

import base64
import json
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

__all__ = ["CONTENT_TYPE", "Frame", "FrameReader"]

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
"""The size of a header's value by its type. Bytes and strings begin with their own size."""
_ERROR_TYPES = {
    "serviceunavailableexception": "overloaded_error",
    "throttlingexception": "rate_limit_error",
    "validationexception": "invalid_request_error",
}


class Frame(NamedTuple):
    raw: bytes
    """The frame as it came, which is what the client gets."""
    event: bytes
    """The same as a server-sent event of the Claude API, which is what the meter reads."""


class FrameReader:
    """Splits a stream into frames, from chunks of any size."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """Yield the frames that this chunk completes. A damaged one raises `ConnectionError`."""
        self._pending += chunk
        while len(self._pending) >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(self._pending)
            if zlib.crc32(self._pending[:8]) != checksum:
                raise ConnectionError("a frame of the stream is damaged")
            if len(self._pending) < size:
                return
            raw = bytes(self._pending[:size])
            del self._pending[:size]
            try:
                data = _event_in(raw, headers_size)
            except (ValueError, LookupError, TypeError):
                raise ConnectionError("a frame of the stream is damaged") from None
            yield Frame(raw, b"data: " + data.replace(b"\n", b" ") + b"\n\n")


def _event_in(raw: bytes, headers_size: int) -> bytes:
    content, checksum = raw[:-_CHECKSUM_BYTES], raw[-_CHECKSUM_BYTES:]
    if len(content) < _PRELUDE.size or zlib.crc32(content) != int.from_bytes(checksum):
        raise ValueError
    headers_end = _PRELUDE.size + headers_size
    headers, payload = dict(_headers(content[_PRELUDE.size : headers_end])), content[headers_end:]
    if headers.get(":message-type", "event") == "event":
        is_chunk = headers.get(":event-type") == "chunk"
        return base64.b64decode(json.loads(payload)["bytes"]) if is_chunk else b"{}"
    name = headers.get(":exception-type") or headers.get(":error-code", "error")
    said = headers.get(":error-message") or payload.decode(errors="replace")
    error = {"type": _ERROR_TYPES.get(name.lower(), "api_error"), "message": f"{name}: {said}"}
    return json.dumps({"type": "error", "error": error}).encode()


def _headers(block: bytes) -> Iterator[tuple[str, str]]:
    while block:
        name_end = 1 + block[0]
        name, kind, block = block[1:name_end], block[name_end], block[name_end + 1 :]
        if (size := _VALUE_BYTES.get(kind)) is None:
            size, block = int.from_bytes(block[:2]), block[2:]
        yield name.decode(), block[:size].decode(errors="replace")
        block = block[size:]
