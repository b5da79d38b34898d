"""The link carries connections and control messages between the host and a box's harness.

It runs over one byte stream, the harness's stdin and stdout. A frame is a kind, an id and a length,
then the payload. A sender may have at most one window of a channel's bytes unread at the other end.
So a slow connection blocks nothing else, and memory stays bounded whatever the peer sends.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import operator
import struct
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

import msgspec

from sandbox.contract import Failed, Message, checks, parts  # noqa: F401  (they define messages)

__all__ = [
    "CHUNK_BYTES",
    "Channel",
    "Link",
    "LinkError",
    "PeerBugError",
    "StreamWire",
    "Wire",
    "splice",
]

CHUNK_BYTES = 64 << 10
WINDOW_BYTES = 1 << 20
MAX_FRAME_BYTES = 32 << 20
MAX_OPEN = 256
HEARTBEAT_SECONDS = 5.0
STALL_HEARTBEATS = 4
HOST_PATIENCE_HEARTBEATS = 24
"""The host gives up on a box that is silent for two minutes."""
BOX_PATIENCE_HEARTBEATS = 12 * 720
"""A box waits twelve hours for a paused host. A killed host closes the link at once."""

_HEADER = struct.Struct("!BII")
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(
    reduce(operator.or_, Message.__subclasses__())
)
_Answer = TypeVar("_Answer", bound=Message)


class _Kind(IntEnum):
    PING = 0
    ASK = 1
    ANSWER = 2
    OPEN = 3
    DATA = 4
    CREDIT = 5
    END = 6
    CLOSE = 7


class LinkError(ConnectionError):
    """The link is gone, or the other side could not answer."""


class PeerBugError(LinkError):
    """The other side could not answer because of a bug. Its traceback is this error's note."""


class Wire(Protocol):
    """The byte stream under a link."""

    async def read(self) -> bytes:
        """Return the next bytes, or empty bytes at the end of the stream."""

    async def write(self, data: bytes) -> None: ...


class StreamWire:
    """A wire over asyncio streams."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self) -> bytes:
        return await self._reader.read(CHUNK_BYTES)

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()


class Channel:
    """One connection on a link. Leaving its `with` block closes it."""

    def __init__(self, link: Link, number: int) -> None:
        self._link = link
        self._number = number
        self._unread = bytearray()
        self._credit = WINDOW_BYTES
        self._ended = False
        self._closed = False
        self._changed = asyncio.Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del self._link._channels[self._number]
        self._link._send(_Kind.CLOSE, self._number)

    async def read(self) -> bytes:
        """Return the next bytes, or empty bytes once the peer has ended. A cut raises."""
        async with self._changed:
            await self._changed.wait_for(lambda: self._unread or self._ended or self._closed)
        if not self._unread and not self._ended:
            raise LinkError("the connection was cut")
        data, self._unread = bytes(self._unread), bytearray()
        if data:
            self._link._send(_Kind.CREDIT, self._number, len(data).to_bytes(4))
        return data

    async def write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            async with self._changed:
                await self._changed.wait_for(lambda: self._credit or self._closed)
            if self._closed:
                raise LinkError("the connection was cut")
            size = min(len(view), self._credit, CHUNK_BYTES)
            self._credit -= size
            self._link._send(_Kind.DATA, self._number, bytes(view[:size]))
            view = view[size:]

    def end(self) -> None:
        """Tell the peer that nothing more will be written. Reading can continue."""
        self._link._send(_Kind.END, self._number)

    async def _receive(self, kind: _Kind, payload: bytes = b"") -> None:
        if kind is _Kind.DATA:
            self._unread += payload
        elif kind is _Kind.CREDIT:
            self._credit += int.from_bytes(payload[:4])
        if payload and max(len(self._unread), self._credit) > WINDOW_BYTES:
            raise ValueError("a connection overran its window")
        self._ended |= kind is _Kind.END
        self._closed |= kind is _Kind.CLOSE
        async with self._changed:
            self._changed.notify_all()


class Link:
    """One end of the link, alive inside its `async with` block.

    Args:
        wire: The byte stream.
        answer: Answers the peer's control messages.
        serve: Serves the channels that the peer opens, given their names.
        host: Whether this is the host's end. It uses odd ids, and the box uses even ones.
    """

    def __init__(
        self,
        wire: Wire,
        answer: Callable[[Message], Awaitable[Message]],
        serve: Callable[[str, Channel], Awaitable[None]],
        *,
        host: bool,
    ) -> None:
        self.stalled = False
        """Whether the peer was ever silent for 15 to 20 seconds or more, and then spoke again."""
        self._patience = HOST_PATIENCE_HEARTBEATS if host else BOX_PATIENCE_HEARTBEATS
        self._wire = wire
        self._answer = answer
        self._serve = serve
        self._numbers = itertools.count(int(host), 2)
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._channels: dict[int, Channel] = {}
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._missed_heartbeats = 0
        self._lost = asyncio.Event()
        self._cause = ""

    async def __aenter__(self) -> Self:
        for loop in (self._read, self._write, self._send_heartbeats):
            self._spawn(self._until_lost(loop))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._lose("the link was closed")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def alive(self) -> bool:
        return not self._lost.is_set()

    async def lost(self) -> None:
        """Wait until the peer has closed the link, gone silent or broken the protocol."""
        await self._lost.wait()

    async def ask(self, message: Message, expected: type[_Answer]) -> _Answer:
        """Send a control message and return its answer."""
        number = self._next_number()
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send(_Kind.ASK, number, _encode(message))
            answer = await self._waiting[number]
        finally:
            del self._waiting[number]
        if isinstance(answer, Failed):
            raise _error_of(answer)
        if not isinstance(answer, expected):
            raise LinkError(f"`{message.kind}` was answered with `{answer.kind}`")
        return answer

    def open(self, name: str) -> Channel:
        """Open a connection to the peer's service of this name."""
        number = self._next_number()
        self._channels[number] = Channel(self, number)
        self._send(_Kind.OPEN, number, name.encode())
        return self._channels[number]

    def _next_number(self) -> int:
        if self._lost.is_set():
            raise LinkError(self._cause)
        return next(self._numbers)

    def _send(self, kind: _Kind, number: int, payload: bytes = b"") -> None:
        if not self._lost.is_set():
            self._outbox.put_nowait(_HEADER.pack(kind, number, len(payload)) + payload)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _until_lost(self, loop: Callable[[], Awaitable[str]]) -> None:
        try:
            cause = await loop()
        except (OSError, ValueError) as error:
            cause = f"the link broke: {error}"
        await self._lose(cause)

    async def _lose(self, cause: str) -> None:
        self._cause = self._cause or cause
        self._lost.set()
        for future in self._waiting.values():
            if not future.done():
                future.set_result(Failed(error=self._cause))
        for channel in list(self._channels.values()):
            await channel._receive(_Kind.CLOSE)

    async def _read(self) -> str:
        buffer, peer_started = bytearray(), False
        while data := await self._wire.read():
            self.stalled |= peer_started and self._missed_heartbeats >= STALL_HEARTBEATS
            self._missed_heartbeats, peer_started = 0, True
            buffer += data
            for frame in _take_frames(buffer):
                await self._dispatch(*frame)
        return "the other end closed the link"

    async def _write(self) -> str:
        while True:
            await self._wire.write(await self._outbox.get())

    async def _send_heartbeats(self) -> str:
        # Heartbeats are counted, not timed, so that a stall here is not blamed on the peer.
        while self._missed_heartbeats < self._patience:
            self._missed_heartbeats += 1
            self._send(_Kind.PING, 0)
            await asyncio.sleep(HEARTBEAT_SECONDS)
        return "the link went silent"

    async def _dispatch(self, kind: _Kind, number: int, payload: bytes) -> None:
        if kind is _Kind.ASK:
            if len(self._tasks) > 2 * MAX_OPEN:
                raise ValueError("too many open questions")
            self._spawn(self._reply(number, _decode(payload)))
        elif kind is _Kind.ANSWER:
            future = self._waiting.get(number)
            if future and not future.done():
                future.set_result(_decode(payload))
        elif kind is _Kind.OPEN:
            self._accept(number, payload)
        elif kind is not _Kind.PING and number in self._channels:
            await self._channels[number]._receive(kind, payload)

    def _accept(self, number: int, name: bytes) -> None:
        if number in self._channels or len(self._channels) >= MAX_OPEN:
            self._send(_Kind.CLOSE, number)
            return
        self._channels[number] = Channel(self, number)
        self._spawn(self._run_service(name.decode(), self._channels[number]))

    async def _reply(self, number: int, message: Message) -> None:
        try:
            payload = _encode(await self._answer(message))
        except Exception as error:
            payload = _encode(_failure_of(error))
        self._send(_Kind.ANSWER, number, payload)

    async def _run_service(self, name: str, channel: Channel) -> None:
        with channel, suppress(ConnectionError):
            await self._serve(name, channel)


def _failure_of(error: Exception) -> Failed:
    is_bug = not isinstance(error.__cause__ or error, OSError)
    trace = "".join(traceback.format_exception(error))[-20_000:] if is_bug else None
    return Failed(error=f"{type(error).__name__}: {error}"[-4000:], traceback=trace)


def _error_of(failure: Failed) -> LinkError:
    if failure.traceback is None:
        return LinkError(failure.error)
    error = PeerBugError(failure.error)
    error.add_note(failure.traceback)
    return error


def _encode(message: Message) -> bytes:
    # Agents' text can hold lone surrogates, which msgspec's own JSON writer refuses.
    text = json.dumps(msgspec.to_builtins(message), ensure_ascii=False)
    payload = text.encode(errors="replace")
    if len(payload) > MAX_FRAME_BYTES:
        raise LinkError(f"a `{message.kind}` message is over {MAX_FRAME_BYTES >> 20} MiB")
    _decode(payload)  # A value of the wrong type fails here. At the peer it would end the link.
    return payload


def _decode(payload: bytes) -> Message:
    try:
        return _DECODER.decode(payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"a frame holds no message: {error}") from error


def _take_frames(buffer: bytearray) -> Iterator[tuple[_Kind, int, bytes]]:
    while len(buffer) >= _HEADER.size:
        code, number, size = _HEADER.unpack_from(buffer)
        kind, end = _Kind(code), _HEADER.size + size
        if size > MAX_FRAME_BYTES:
            raise ValueError(f"a frame is over {MAX_FRAME_BYTES >> 20} MiB")
        if len(buffer) < end:
            return
        payload = bytes(buffer[_HEADER.size : end])
        del buffer[:end]
        yield kind, number, payload


async def splice(
    channel: Channel, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Join a channel to a socket until both directions have ended, or one is cut."""

    async def channel_to_socket() -> None:
        while data := await channel.read():
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():  # TLS, as to an https:// proxy, cannot end one direction.
            writer.write_eof()

    async def socket_to_channel() -> None:
        while data := await reader.read(CHUNK_BYTES):
            await channel.write(data)
        channel.end()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(channel_to_socket())
            group.create_task(socket_to_channel())
    except* OSError:
        pass
    finally:
        writer.close()
