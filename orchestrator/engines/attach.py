"""A wire over the socket of an attached Docker container."""

from __future__ import annotations

import asyncio
import ssl
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from sandbox.link import CHUNK_BYTES

__all__ = ["AttachedWire"]

_HEADER = struct.Struct("!B3xI")
_STDERR = 2
_Result = TypeVar("_Result")


class AttachedWire:
    """Reads stdout from Docker's multiplexed stream, and keeps the last bytes of stderr."""

    def __init__(self, attached: Any) -> None:
        self.stderr = b""
        self._attached = attached
        self._socket = getattr(attached, "_sock", attached)  # Plain sockets come wrapped.
        self._socket.setblocking(False)

    async def read(self) -> bytes:
        while header := await self._read_exactly(_HEADER.size):
            stream, size = _HEADER.unpack(header)
            data = await self._read_exactly(size)
            if stream == _STDERR:
                self.stderr = (self.stderr + data)[-4000:]
            elif data:
                return data
        return b""

    async def write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            send = partial(self._socket.send, view[:CHUNK_BYTES])
            view = view[await self._when_ready(send, writing=True) :]

    def close(self) -> None:
        self._attached.close()
        self._socket.close()

    async def _read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            receive = partial(self._socket.recv, size - len(data))
            if not (more := await self._when_ready(receive, writing=False)):
                return b""
            data += more
        return data

    async def _when_ready(self, call: Callable[[], _Result], *, writing: bool) -> _Result:
        # asyncio's own socket calls refuse a socket whose TLS handshake is already done.
        loop = asyncio.get_running_loop()
        watch = loop.add_writer if writing else loop.add_reader
        unwatch = loop.remove_writer if writing else loop.remove_reader
        while True:
            try:
                return call()
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                ready = asyncio.Event()
                watch(self._socket, ready.set)
                try:
                    await ready.wait()
                finally:
                    unwatch(self._socket)
