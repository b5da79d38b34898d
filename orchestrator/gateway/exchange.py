"""One attempt at one request: the reply is metered while it streams to the client."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from orchestrator.gateway.client_stream import ClientStream
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.faults import Fault, fault_of, status_of_error
from orchestrator.gateway.meter import Meter
from orchestrator.gateway.outgoing import NetworkSetupError
from orchestrator.gateway.upstreams.base import Request, Response, Upstream, error_body
from orchestrator.logs import redact
from sandbox.pauses import now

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
        stream: Takes a successful reply to the client.
        on_start: Called when the reply has named its model and counted its input.
        on_finish: Called once, as soon as the outcome is known and before the client sees it.
    """

    response: web.StreamResponse

    def __init__(
        self, stream: ClientStream, on_start: Callable[[], None], on_finish: Callable[[], None]
    ) -> None:
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.meter = Meter(streamed=False)
        self.fault: Fault | None = Fault("The model service's reply was cut short, or no message.")
        self.delivered = False
        """Whether the client has got the reply or seen it cut, so that no retry is possible."""
        self.broken_off = False
        """Whether the reply began, and then ended in an error or a lost connection."""
        self.cancelled = False
        self.last_received = now()
        self._client_stream = stream
        self._on_start = on_start
        self._on_finish = on_finish
        self._finished = False

    async def run(self, upstream: Upstream, request: Request) -> None:
        try:
            async with upstream.send(request) as response:
                self.status, self.headers = response.status, forwardable(response.headers)
                if response.status == 200:
                    await self._stream(response, upstream.credential)
                else:
                    body = upstream.credential.redact(b"".join([c async for c in response.chunks]))
                    self.fault = fault_of(response.status, body.decode(errors="replace"))
                    self.response = web.Response(
                        status=self.status, headers=self.headers, body=body
                    )
        except asyncio.CancelledError:
            self.fault, self.cancelled = Fault("The model service stopped answering."), True
            raise
        except ConnectionError as error:
            self._on_lost_connection(error)
        finally:
            self._finish()

    async def _stream(self, response: Response, credential: Credential) -> None:
        stream = self._client_stream
        self.meter = Meter(streamed="event-stream" in self.headers.get("content-type", ""))
        self.response = await stream.begin_try(self.headers)
        async for chunk in response.chunks:
            self.last_received = now()
            had_started = self.meter.message_id
            self.meter.feed(chunk)
            if self.meter.message_id and not had_started:
                self._on_start()
            if self.meter.error:
                self._on_error_event(self.meter.error, credential)
                if self.fault:
                    return
            await stream.feed(chunk)
            if self.meter.stopped:
                await self._deliver()
        await self._deliver()

    async def _deliver(self) -> None:
        self._finish()
        self.delivered = True
        await self._client_stream.release()

    def _on_error_event(self, error: dict[str, Any], credential: Credential) -> None:
        """Treat an error inside a stream like the same error with its own HTTP status."""
        body = credential.redact(json.dumps(error).encode()).decode()
        self.fault = fault_of(status_of_error(str(error.get("type"))), body)
        self.broken_off = True
        self.headers = {}  # They came before the error, and say nothing about a retry.

    def _on_lost_connection(self, error: ConnectionError) -> None:
        if self.delivered:
            return
        text = f"The model service could not be reached: {redact(str(error))}"
        self.fault = Fault(text, wrong_setup=isinstance(error, NetworkSetupError))
        failure = web.Response(status=502, body=error_body("api_error", self.fault.text))
        if self.status == 200:  # A cut stream must look cut to the client too.
            self.delivered = self.broken_off = True
            self.response = self._client_stream.end_with(failure)
        else:
            self.status, self.response = 502, failure

    def _finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        self.meter.finish()
        if self.meter.exact and not self.broken_off:
            self.fault = None
        self._on_finish()
