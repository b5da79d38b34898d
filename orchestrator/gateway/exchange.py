"""One attempt at one request: the reply is metered while it streams to the client."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiohttp import web

from orchestrator.gateway.faults import Fault, fault_of
from orchestrator.gateway.meter import Meter, Usage
from orchestrator.gateway.upstreams.base import Request, Response, Upstream, error_body

__all__ = ["Exchange", "forwardable"]

_NOT_FORWARDED = {
    *("connection", "keep-alive", "transfer-encoding", "upgrade", "te", "expect", "host"),
    *("content-length", "content-encoding", "authorization", "x-api-key", "set-cookie"),
}


def forwardable(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers without credentials, cookies and those that concern one connection."""
    return {key.lower(): text for key, text in headers.items() if key.lower() not in _NOT_FORWARDED}


class Exchange:
    """Sends a request once, and holds the outcome.

    Args:
        incoming: The client's request.
        on_finish: Called once, as soon as the outcome is known and before the client sees it.
    """

    response: web.StreamResponse

    def __init__(self, incoming: web.BaseRequest, on_finish: Callable[[], None]) -> None:
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.meter = Meter(streamed=False)
        self.usage = Usage()
        self.fault: Fault | None = Fault("The model service's reply was cut short, or no message.")
        self.streaming = False
        """Whether the client has received part of the reply, after which a retry is impossible."""
        self.cancelled = False
        self.last_received = time.monotonic()
        self._incoming = incoming
        self._on_finish = on_finish
        self._finished = False

    async def run(self, upstream: Upstream, request: Request) -> None:
        try:
            async with upstream.send(request) as response:
                self.status, self.headers = response.status, forwardable(response.headers)
                if response.status == 200:
                    await self._stream(response)
                else:
                    body = upstream.credential.redact(b"".join([c async for c in response.chunks]))
                    self.fault = fault_of(response.status, body[:500].decode(errors="replace"))
                    self.response = web.Response(
                        status=self.status, headers=self.headers, body=body
                    )
        except asyncio.CancelledError:
            self.fault, self.cancelled = Fault("The model service stopped answering."), True
            raise
        except ConnectionError as error:
            self.fault = Fault(f"The model service could not be reached: {error}")
            if not self.streaming:
                self.status = 502
                self.response = web.Response(
                    status=502, body=error_body("api_error", self.fault.text)
                )
            elif self._incoming.transport:
                self._incoming.transport.close()  # A cut stream must look cut to the client too.
        finally:
            self._finish()

    async def _stream(self, response: Response) -> None:
        self.meter = Meter(streamed="event-stream" in self.headers.get("content-type", ""))
        self.response, self.streaming = web.StreamResponse(headers=self.headers), True
        with suppress(ConnectionError):
            await self.response.prepare(self._incoming)
        async for chunk in response.chunks:
            self.last_received = time.monotonic()
            self.meter.feed(chunk)
            if self.meter.stopped:
                self._finish()
            with suppress(ConnectionError, RuntimeError):  # The client has gone.
                await self.response.write(chunk)

    def _finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        self.usage = self.meter.finish()
        if self.meter.exact:
            self.fault = None
        self._on_finish()
