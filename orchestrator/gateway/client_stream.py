"""The reply that a client gets for one request, however many tries that request takes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from aiohttp import web

__all__ = ["ClientStream"]

_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_START_OR_PING = re.compile(rb'^data: ?\{\s*"type": ?"(message_start|ping)"', re.MULTILINE)


class ClientStream:
    """Passes on a reply's opening event and its pings at once, and its content when it is whole.

    The service can send an error half way through a stream. Claude Code does not retry once it has
    seen content, so the turn or the subagent would end there. With the content held back, the
    gateway can try again and send the new content down the same stream.
    """

    def __init__(self, incoming: web.BaseRequest) -> None:
        self.response: web.StreamResponse | None = None
        """The response under way. None until the service has answered a try with 200."""
        self._incoming = incoming
        self._message_started = False
        self._held: list[bytes] = []
        self._unfinished_event = b""

    @property
    def client_gone(self) -> bool:
        return self._incoming.transport is None

    async def begin_try(self, headers: Mapping[str, str]) -> web.StreamResponse:
        """Drop what an earlier try left, and return the response. The first try opens it."""
        self._held, self._unfinished_event = [], b""
        if self.response is None:
            self.response = web.StreamResponse(headers=headers)
            with suppress(ConnectionError):
                await self.response.prepare(self._incoming)
        return self.response

    async def feed(self, chunk: bytes) -> None:
        *events, self._unfinished_event = _EVENT_END.split(self._unfinished_event + chunk)
        for event in events:
            await self.feed_event(event, event)

    async def feed_event(self, raw: bytes, event: bytes) -> None:
        """Take one whole event, both in the provider's framing and as a server-sent event."""
        found = _START_OR_PING.search(event)
        if not found:
            self._held.append(raw)
        elif found[1] == b"ping":
            await self._write(raw)
        elif not self._message_started:
            self._message_started = True
            await self._write(raw)

    async def release(self) -> None:
        """Send all that was held back."""
        content = b"".join([*self._held, self._unfinished_event])
        self._held, self._unfinished_event = [], b""
        await self._write(content)

    def end_with(self, response: web.StreamResponse) -> web.StreamResponse:
        """Return `response`. If the stream is open it is too late for that, so cut the stream."""
        if self.response is None:
            return response
        if self._incoming.transport:
            self._incoming.transport.close()
        return self.response

    async def _write(self, data: bytes) -> None:
        assert self.response is not None
        with suppress(ConnectionError, RuntimeError):  # The client has gone.
            await self.response.write(data)
