"""The relay: one run's way to the model."""

from __future__ import annotations

import asyncio
import hmac
import itertools
import json
import re
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

from aiohttp import web
from structlog import get_logger

from orchestrator.gateway.faults import Fault, Faults, fault_of
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Entry, Ledger
from orchestrator.gateway.limits import Halt, Limits
from orchestrator.gateway.meter import Meter
from orchestrator.gateway.upstream import Caller, Request, Response, error_body
from sandbox.link import Channel, splice

__all__ = ["Relay"]

MAX_REQUEST_BYTES = 64 << 20
QUIET_SECONDS = 15
"""How long a reply that nobody waits for may stay silent before it is given up."""
STALL_SECONDS = 120
"""The service pings while it thinks, so a silence this long is its fault."""

_MESSAGES = "/v1/messages"
_ROUTES = (_MESSAGES, "/v1/messages/count_tokens")
_NOT_FORWARDED = {
    *("connection", "keep-alive", "transfer-encoding", "upgrade", "te", "expect", "host"),
    *("content-length", "content-encoding", "authorization", "x-api-key", "set-cookie"),
}

log = get_logger(__name__)


class Relay:
    """Forwards requests unchanged but for the credential, and enters each reply in the ledger.

    Leaving its `async with` block reads the replies still in flight to their end, since they are
    paid for whether or not anyone is left to hear them.
    """

    def __init__(self, gateway: Gateway, ledger: Ledger, limits: Limits, caller: Caller) -> None:
        self.placeholder = gateway.upstream.credential.placeholder()
        self.phase = caller.phase
        self.faults = Faults()
        self.halted: asyncio.Future[Halt] = asyncio.get_running_loop().create_future()
        self._gateway = gateway
        self._upstream = gateway.upstream
        self._ledger = ledger
        self._limits = limits
        self._caller = caller
        self._subagents: dict[str, Caller] = {}
        self._numbers = itertools.count()
        self._chunks_heard = 0
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._server = web.Server(self._handle, access_log=None)
        self._listener: asyncio.Server | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._listener:
            self._listener.close()
        try:
            heard = None
            cancelled = kind is asyncio.CancelledError
            while self._in_flight and heard != self._chunks_heard and not cancelled:
                if heard is not None:
                    log.info("Reading a reply to its end, to count its tokens")
                heard = self._chunks_heard
                await asyncio.wait(self._in_flight, timeout=QUIET_SECONDS)
        finally:
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)
            self._server.pre_shutdown()
            await self._server.shutdown(1)

    async def serve(self, channel: Channel) -> None:
        """Serve one connection from a box."""
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(self._server, theirs)
        await splice(channel, *await asyncio.open_connection(sock=ours))

    async def listen(self) -> str:
        """Serve on loopback too, for an agent on the host, and return the URL."""
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(self._server, "127.0.0.1", 0)
        return f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        if incoming.method != "POST" or incoming.path not in _ROUTES:
            return _refusal(404, "only the Messages API is served here")
        for name, value in self.placeholder.headers().items():
            given = incoming.headers.get(name, "").encode(errors="replace")
            if not hmac.compare_digest(given, value.encode()):
                return _refusal(401, "this is not the run's placeholder credential")
        try:
            body = await incoming.clone(client_max_size=MAX_REQUEST_BYTES).read()
            parsed = json.loads(body)
        except (ValueError, RecursionError, ConnectionError):
            parsed = None
        if not isinstance(parsed, dict) or not isinstance(parsed.get("model"), str):
            return _refusal(400, "the body must be a JSON object with a model")
        if not self._limits.web_tools and _reaches_the_web(parsed):
            return _refusal(403, "web tools are off unless the network is `full`")
        headers = _forwardable(incoming.headers)
        caller = self._identify(headers)
        is_main = headers.get("x-claude-code-request-class", "main") == "main"
        turn = is_main and caller.agent == self._caller.agent and incoming.path == _MESSAGES
        if halt := self._limits.reached(self._ledger, turn=turn):
            self._halt(halt)
        if self.halted.done():
            return _refusal(403, self.halted.result().detail)
        request = Request(incoming.rel_url.raw_path_qs, headers, body, parsed, caller)
        # A task of its own, so that it outlives the client's connection.
        task = asyncio.create_task(self._forward(incoming, request, turn))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)

    def _identify(self, headers: Mapping[str, str]) -> Caller:
        caller = replace(self._caller, phase=self.phase)
        agent_id = headers.get("x-claude-code-agent-id")
        if agent_id is None:
            return caller
        if agent_id not in self._subagents:
            kind = _label(headers.get("x-claude-code-agent-type", "agent"))
            parent = self._subagents.get(headers.get("x-claude-code-parent-agent-id", ""), caller)
            name = f"subagent:{kind}:{len(self._subagents) + 1}"
            self._subagents[agent_id] = replace(parent, agent=name)
        return self._subagents[agent_id]

    async def _forward(
        self, incoming: web.BaseRequest, request: Request, turn: bool
    ) -> web.StreamResponse:
        number, last_heard = next(self._numbers), time.monotonic()
        outgoing: web.StreamResponse | None = None
        status, meter = None, Meter(streamed=False)
        fault: Fault | None = Fault("The model service's reply was cut short, or no message.")
        tells = request.headers.get("x-claude-code-request-class") != "auxiliary"
        try:
            async with self._upstream.send(request) as response:
                status = response.status
                if status != 200:
                    outgoing, fault = await self._pass_error(response)
                    return outgoing
                headers = _forwardable(response.headers)
                meter = Meter(streamed="event-stream" in headers.get("content-type", ""))
                outgoing = web.StreamResponse(headers=headers)
                with suppress(ConnectionError):
                    await outgoing.prepare(incoming)
                async for chunk in response.chunks:
                    last_heard = time.monotonic()
                    self._chunks_heard += 1
                    meter.feed(chunk)
                    with suppress(ConnectionError, RuntimeError):  # The client has gone.
                        await outgoing.write(chunk)
                return outgoing
        except asyncio.CancelledError:
            fault = Fault("The model service stopped answering.")
            tells &= time.monotonic() - last_heard > STALL_SECONDS
            raise
        except ConnectionError as error:
            fault = Fault(f"The model service could not be reached: {error}")
            if outgoing is None:
                status = 502
                return web.Response(status=status, body=error_body("api_error", fault.text))
            if incoming.transport:
                incoming.transport.close()  # A cut stream must look cut to the client too.
            return outgoing
        finally:
            if incoming.path == _MESSAGES:
                self._enter(request, status, meter, turn)
                if tells:
                    self.faults.note(request.caller.agent, number, None if meter.exact else fault)

    async def _pass_error(self, response: Response) -> tuple[web.Response, Fault | None]:
        body = self._upstream.credential.redact(b"".join([c async for c in response.chunks]))
        status, text = response.status, body[:500].decode(errors="replace")
        if status == 401:
            names = " and ".join(self._upstream.credential.variables)
            self._halt(Halt("credential", f"The model service refused {names}: {text}"))
        headers = _forwardable(response.headers)
        return web.Response(status=status, headers=headers, body=body), fault_of(status, text)

    def _enter(self, request: Request, status: int | None, meter: Meter, turn: bool) -> None:
        usage, model, caller = meter.finish(), _label(request.parsed["model"]), request.caller
        entry = Entry(
            time=datetime.now(UTC),
            agent=caller.agent,
            phase=caller.phase,
            model=model,
            status=status,
            turn=turn and meter.exact,
            usage=usage,
            cost_usd=usage.cost_usd(self._gateway.prices.of(model)),
            tools=meter.tools if meter.exact else [],
            exact=meter.exact or status not in (200, None),
        )
        try:
            self._ledger.add(entry)
        except OSError as error:
            self._halt(Halt("ledger", f"The ledger could not be written: {error}"))

    def _halt(self, halt: Halt) -> None:
        if not self.halted.done():
            self.halted.set_result(halt)


def _forwardable(headers: Mapping[str, str]) -> dict[str, str]:
    return {key.lower(): text for key, text in headers.items() if key.lower() not in _NOT_FORWARDED}


def _label(text: str) -> str:
    return re.sub(r"[^!-~]", "_", text[:200])


def _reaches_the_web(body: dict[str, Any]) -> bool:
    tools = body.get("tools")
    kinds = (
        [str(t.get("type")) for t in tools if isinstance(t, dict)] if type(tools) is list else []
    )
    return bool(body.get("mcp_servers")) or any(kind.startswith("web_") for kind in kinds)


def _refusal(status: int, message: str) -> web.Response:
    headers = {"x-should-retry": "false", "content-type": "application/json"}
    body = error_body("invalid_request_error", f"bench: {message}")
    return web.Response(status=status, headers=headers, body=body)
