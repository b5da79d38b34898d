"""The frames that carry `bench shell` over one channel of the link."""

from __future__ import annotations

import struct
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

__all__ = [
    "COMMANDS_FOLDER",
    "SHELL_CHANNEL",
    "Exited",
    "Frame",
    "Input",
    "Output",
    "Resize",
    "Run",
    "encode",
    "read_frames",
]

SHELL_CHANNEL = "shell"
"""Opened by the host, which sends `Run`, then `Input` and `Resize`. `Exited` ends the answer."""
COMMANDS_FOLDER = "bin"
"""A folder in `Layout.inputs` that comes first on the shell's PATH."""

_LENGTH = struct.Struct("!I")
_MAX_FRAME_BYTES = 4 << 20


class Resize(msgspec.Struct, tag=True):
    rows: int
    columns: int


class Run(msgspec.Struct, tag=True):
    argv: list[str]
    folder: str
    size: Resize | None
    """The size of the user's terminal. With None, the command gets pipes instead."""


class Input(msgspec.Struct, tag=True):
    data: bytes
    """Empty at the end of the input."""


class Output(msgspec.Struct, tag=True):
    data: bytes
    is_error: bool


class Exited(msgspec.Struct, tag=True):
    code: int


Frame = Run | Resize | Input | Output | Exited
_DECODER: msgspec.msgpack.Decoder[Frame] = msgspec.msgpack.Decoder(Frame)


def encode(frame: Frame) -> bytes:
    body = msgspec.msgpack.encode(frame)
    return _LENGTH.pack(len(body)) + body


async def read_frames(read: Callable[[], Awaitable[bytes]]) -> AsyncIterator[Frame]:
    """Yield the frames of a channel until it ends.

    Raises:
        ValueError: If a frame is malformed or too large.
    """
    buffer = b""
    while data := await read():
        buffer += data
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if end > _MAX_FRAME_BYTES:
                raise ValueError("a frame of the shell is too large")
            if len(buffer) < end:
                break
            body, buffer = buffer[_LENGTH.size : end], buffer[end:]
            yield _DECODER.decode(body)
