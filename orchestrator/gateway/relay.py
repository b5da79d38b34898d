"""The relay: one run's way to the model."""

from __future__ import annotations

import asyncio
import hmac
import itertools
import json
import re
import socket
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

from aiohttp import web
from structlog import get_logger

from orchestrator.gateway.activity import Activity
from orchestrator.gateway.clock import Clock
from orchestrator.gateway.exchange import Exchange, forwardable
from orchestrator.gateway.faults import Faults
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Entry, Ledger
from orchestrator.gateway.limits import Halt, Limits
from orchestrator.gateway.upstream import Caller, Request, error_body
from sandbox.link import Channel, splice

__all__ = ["QUIET_SECONDS", "Relay"]

MAX_REQUEST_BYTES = 64 << 20
QUIET_SECONDS = 15
"""How long a reply that nobody waits for may stay silent before it is given up."""
STALL_SECONDS = 120
"""The service pings while it thinks, so a silence this long is its fault."""

_MESSAGES = "/v1/messages"
_CLASS = "x-claude-code-request-class"
_ROUTES = (_MESSAGES, "/v1/messages/count_tokens")

log = get_logger(__name__)


class Relay:
    """Forwards requests unchanged but for the credential, and enters each reply in the ledger.

    Leaving its `async with` block reads the replies still in flight to their end, since they are
    paid for whether or not anyone is left to hear them.
    """

    def __init__(
        self,
        gateway: Gateway,
        ledger: Ledger,
        limits: Limits,
        caller: Caller,
        clock: Clock | None = None,
        activity: Activity | None = None,
    ) -> None:
        self.subagents: Counter[str] = Counter()
        """How many of each type have asked the model."""
        self._clock = clock or Clock()
        self._activity = activity
        self._closing = asyncio.Event()
        self._last_active = time.monotonic()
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
        self._exchanges: set[Exchange] = set()
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._server = web.Server(self._handle, access_log=None)
        self._listener: asyncio.Server | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._listener:
            self._listener.close()
        self._closing.set()
        try:
            since = None
            while self._in_flight and kind is not asyncio.CancelledError:
                if since is not None:
                    if all(each.last_heard < since for each in self._exchanges):
                        break
                    log.info("Reading a reply to its end, to count its tokens")
                since = time.monotonic()
                await asyncio.wait(self._in_flight, timeout=QUIET_SECONDS)
        finally:
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)
            self._server.pre_shutdown()
            await self._server.shutdown(1)

    @property
    def last_active(self) -> float:
        """The last moment at which a request was under way."""
        return time.monotonic() if self._in_flight else self._last_active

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
        headers = forwardable(incoming.headers)
        request = Request(
            incoming.rel_url.raw_path_qs, headers, body, parsed, self._identify(headers, parsed)
        )
        if not self.halted.done() and (halt := await self._objection(request)):
            self.halt(halt)
        if self.halted.done():
            return _refusal(403, self.halted.result().detail)
        # A task of its own, so that it outlives the client's connection.
        task = asyncio.create_task(self._forward(incoming, request))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)

    async def _objection(self, request: Request) -> Halt | None:
        if (
            self._activity
            and _converses(request)
            and (loop := await self._activity.before(request))
        ):
            return loop
        if halt := self._limits.reached(self._ledger, turn=_is_turn(request)):
            return halt
        budget, model = self._gateway.budget, request.parsed["model"]
        # Refused, the Developer could not tell finished work from an open question. Its request is
        # small, and the Worker's next one meets the limit.
        if budget.exhausted and request.caller.agent != "developer":
            return Halt("cancelled", f"The batch reached its --max-cost of ${budget.limit_usd:g}.")
        if (self._limits.needs_prices or budget.limit_usd) and not self._gateway.prices.of(model):
            problem = f"No price is known for {_label(model)}, so the cost limit cannot be held."
            return Halt("setup_error", f"{problem} Give it one under `prices`.")
        return None

    def _identify(self, headers: Mapping[str, str], body: dict[str, Any]) -> Caller:
        caller = replace(self._caller, phase=self.phase)
        agent_id = headers.get("x-claude-code-agent-id")
        if agent_id is None:
            return caller
        if agent_id not in self._subagents:
            kind = _label(headers.get("x-claude-code-agent-type", "agent"))
            if kind == "custom" and self._activity:
                kind = _label(self._activity.subagent_type(body) or kind)
            parent = self._subagents.get(headers.get("x-claude-code-parent-agent-id", ""), caller)
            name = f"subagent:{kind}:{len(self._subagents) + 1}"
            self.subagents[kind] += 1
            self._subagents[agent_id] = replace(parent, agent=name)
        return self._subagents[agent_id]

    async def _forward(self, incoming: web.BaseRequest, request: Request) -> web.StreamResponse:
        """Send a request until it is answered or given up. The waiting is not the run's time."""
        retry_policy, since = self._gateway.retry_policy, time.monotonic()
        when = since
        for tries in itertools.count(1):
            while (when := max(when, retry_policy.holds_until())) > time.monotonic():
                self._clock.excuse(since, when)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), when - time.monotonic())
                if self._closing.is_set() or incoming.transport is None:
                    return _refusal(503, "nobody waits for this request any more")
            exchange = await self._try(incoming, request)
            retry_policy.gave_up = retry_policy.gave_up if exchange.fault else None
            if exchange.fault is None or exchange.began:
                break
            retry_at = retry_policy.retry_at(exchange.fault, exchange.headers, tries, since)
            if retry_at is None:
                exchange.response.headers["x-should-retry"] = "false"
                break
            when = retry_at
        return exchange.response

    async def _try(self, incoming: web.BaseRequest, request: Request) -> Exchange:
        number = next(self._numbers)

        def settle() -> None:
            if exchange.status == 401 and exchange.fault:
                names = " and ".join(self._upstream.credential.variables)
                self.halt(Halt("credential", f"The service refused {names}. {exchange.fault.text}"))
            if request.path.partition("?")[0] == _MESSAGES:
                self._enter(request, exchange)
                silence = time.monotonic() - exchange.last_heard
                tells = not exchange.abandoned or silence > STALL_SECONDS
                if tells and request.headers.get(_CLASS) != "auxiliary":
                    self.faults.note(request.caller.agent, number, exchange.fault)

        exchange = Exchange(incoming, settle)
        self._exchanges.add(exchange)
        try:
            await exchange.run(self._upstream, request)
        finally:
            self._exchanges.discard(exchange)
            self._last_active = time.monotonic()
        return exchange

    def _enter(self, request: Request, exchange: Exchange) -> None:
        meter, model, caller = exchange.meter, _label(request.parsed["model"]), request.caller
        usage, works = exchange.usage, meter.exact and _converses(request)
        entry = Entry(
            time=datetime.now(UTC),
            agent=caller.agent,
            phase=caller.phase,
            model=model,
            status=exchange.status,
            turn=meter.exact and _is_turn(request),
            usage=usage,
            message_id=meter.message_id,
            cost_usd=usage.cost_usd(self._gateway.prices.of(model)),
            tools=meter.tools if works else [],
            exact=meter.exact or exchange.status not in (200, None),
        )
        self._gateway.budget.spent_usd += entry.cost_usd or 0
        try:
            self._ledger.add(entry)
        except OSError as error:
            self.halt(Halt("ledger", f"The ledger could not be written: {error}"))
        if works and self._activity:
            self._activity.after(caller, meter)

    def halt(self, halt: Halt) -> None:
        """Serve no more. The first reason stands."""
        if not self.halted.done():
            self.halted.set_result(halt)


def _converses(request: Request) -> bool:
    """Tell a step of the Worker or a subagent from compaction, counting, the judge and the rest."""
    return (
        request.caller.agent.partition(":")[0] in ("worker", "subagent")
        and request.path.partition("?")[0] == _MESSAGES
        and request.headers.get(_CLASS) not in ("auxiliary", "compaction")
    )


def _is_turn(request: Request) -> bool:
    return request.caller.agent == "worker" and _converses(request)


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
