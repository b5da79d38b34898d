"""One try at one request: the reply is passed on as it comes, and metered on its way."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiohttp import web

from orchestrator.gateway.faults import Fault, fault_of
from orchestrator.gateway.meter import Meter, Usage
from orchestrator.gateway.upstream import Request, Response, Upstream, error_body

__all__ = ["Exchange", "forwardable"]

_NOT_FORWARDED = {
    *("connection", "keep-alive", "transfer-encoding", "upgrade", "te", "expect", "host"),
    *("content-length", "content-encoding", "authorization", "x-api-key", "set-cookie"),
}


def forwardable(headers: Mapping[str, str]) -> dict[str, str]:
    return {key.lower(): text for key, text in headers.items() if key.lower() not in _NOT_FORWARDED}


class Exchange:
    """What came of sending a request once.

    Args:
        incoming: The client's request.
        settle: Called once, as soon as the outcome is known, and before the client can know it.
    """

    response: web.StreamResponse

    def __init__(self, incoming: web.BaseRequest, settle: Callable[[], None]) -> None:
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.meter = Meter(streamed=False)
        self.usage = Usage()
        self.fault: Fault | None = Fault("The model service's reply was cut short, or no message.")
        self.began = False
        """Whether the client has had a part of the reply, so that it is too late to try again."""
        self.abandoned = False
        self.last_heard = time.monotonic()
        self._incoming = incoming
        self._on_settled: Callable[[], None] | None = settle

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
            self.fault, self.abandoned = Fault("The model service stopped answering."), True
            raise
        except ConnectionError as error:
            self.fault = Fault(f"The model service could not be reached: {error}")
            if not self.began:
                self.status = 502
                self.response = web.Response(
                    status=502, body=error_body("api_error", self.fault.text)
                )
            elif self._incoming.transport:
                self._incoming.transport.close()  # A cut stream must look cut to the client too.
        finally:
            self._settle()

    async def _stream(self, response: Response) -> None:
        self.meter = Meter(streamed="event-stream" in self.headers.get("content-type", ""))
        self.response, self.began = web.StreamResponse(headers=self.headers), True
        with suppress(ConnectionError):
            await self.response.prepare(self._incoming)
        async for chunk in response.chunks:
            self.last_heard = time.monotonic()
            self.meter.feed(chunk)
            if self.meter.stopped:
                self._settle()
            with suppress(ConnectionError, RuntimeError):  # The client has gone.
                await self.response.write(chunk)

    def _settle(self) -> None:
        if settle := self._on_settled:
            self._on_settled, self.usage = None, self.meter.finish()
            self.fault = None if self.meter.exact else self.fault
            settle()
