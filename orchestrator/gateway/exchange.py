"""One attempt at one request: the reply is metered while it streams to the client."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from orchestrator.errors import CredentialError
from orchestrator.gateway import aws_frames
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
    *("api-key", "x-amz-date", "x-amz-security-token", "x-goog-user-project"),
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
                    status, text = response.status, body.decode(errors="replace")
                    self.fault = fault_of(status, text, upstream.usual_status(status, text))
                    self.response = web.Response(
                        status=self.status, headers=self.headers, body=body
                    )
        except asyncio.CancelledError:
            self.fault, self.cancelled = Fault("The model service stopped answering."), True
            raise
        except CredentialError as error:
            self.status, self.fault = 401, Fault(str(error), 401)
            body = error_body("authentication_error", "bench: the credential has run out")
            self.response = web.Response(status=401, body=body)
        except ConnectionError as error:
            self._on_lost_connection(error)
        finally:
            self._finish()

    async def _stream(self, response: Response, credential: Credential) -> None:
        stream, content_type = self._client_stream, self.headers.get("content-type", "")
        frames = aws_frames.FrameReader() if aws_frames.CONTENT_TYPE in content_type else None
        self.meter = Meter(streamed=bool(frames) or "event-stream" in content_type)
        self.response = await stream.begin_try(self.headers)
        async for chunk in response.chunks:
            self.last_received = now()
            for raw, readable in frames.feed(chunk) if frames else [(chunk, chunk)]:
                if not self._read(readable, credential):
                    return
                await (stream.feed_event(raw, readable) if frames else stream.feed(raw))
                if self.meter.stopped:
                    await self._deliver()
        await self._deliver()

    def _read(self, piece: bytes, credential: Credential) -> bool:
        """Meter a piece of the reply, and tell whether the client should get it."""
        had_started = self.meter.message_id
        self.meter.feed(piece)
        if self.meter.message_id and not had_started:
            self._on_start()
        if self.meter.error:
            self._on_error_event(self.meter.error, credential)
        return not (self.meter.error and self.fault)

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
