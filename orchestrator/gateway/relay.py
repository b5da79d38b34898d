"""The relay is the HTTP server through which one run, or one agent, reaches the model."""

from __future__ import annotations

import asyncio
import hmac
import itertools
import json
import socket
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from aiohttp import web
from structlog import get_logger

from orchestrator.config.providers import CLOUDS
from orchestrator.errors import describe
from orchestrator.gateway import advice
from orchestrator.gateway.activity import Activity
from orchestrator.gateway.billing import entries_for, label
from orchestrator.gateway.client_stream import ClientStream
from orchestrator.gateway.clock import Clock
from orchestrator.gateway.exchange import Exchange, forwardable
from orchestrator.gateway.faults import Fault, FaultTracker
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Entry, Ledger
from orchestrator.gateway.limits import Limits, StopRequest
from orchestrator.gateway.request_kinds import (
    is_agent_step,
    is_auxiliary,
    is_compaction,
    is_message,
    is_turn,
    uses_web_tools,
)
from orchestrator.gateway.upstreams.base import Caller, Request, error_body
from sandbox.link import Channel, splice
from sandbox.pauses import now

__all__ = ["QUIET_SECONDS", "Relay"]

MAX_REQUEST_BYTES = 64 << 20
QUIET_SECONDS = 15
"""How long a closing relay waits for more of a reply before it gives the reply up."""
STALL_SECONDS = 120
"""The service sends pings while it thinks, so a silence this long counts as its fault."""

log = get_logger(__name__)


class Relay:
    """Forwards requests unchanged but for the credential, and records each reply in the ledger.

    Leaving its `async with` block reads the replies still in flight to their end, since they are
    paid for even if the client has gone.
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
        """The number of subagents of each type that have sent a request."""
        self.refusals: Counter[str] = Counter()
        """The number of requests of each agent that the service's safeguards refused."""
        self.last_turn_refused = False
        self.was_asked = False
        """Whether any request for a model has come."""
        self._clock = clock or Clock()
        self._activity = activity
        self._closing = asyncio.Event()
        self._last_active = now()
        self.placeholder = gateway.upstream.placeholder()
        self.phase = caller.phase
        self.faults = FaultTracker()
        self.blames_workflow: Callable[[str, str], bool] = lambda agent, model: False
        """Hears of each model that is not served, and tells whether the workflow is at fault."""
        self.halted: asyncio.Future[StopRequest] = asyncio.get_running_loop().create_future()
        self._gateway = gateway
        self.upstream = gateway.upstream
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
            if kind is not asyncio.CancelledError:
                await self._drain()
        finally:
            for task in self._in_flight:
                task.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)
            self._server.pre_shutdown()
            await self._server.shutdown(1)

    @property
    def last_active(self) -> float:
        """The last moment at which a request was under way."""
        return now() if self._in_flight else self._last_active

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

    async def _drain(self) -> None:
        """Wait until the replies in flight have ended, or have all gone quiet."""
        while self._in_flight:
            since = now()
            await asyncio.wait(self._in_flight, timeout=QUIET_SECONDS)
            if all(exchange.last_received < since for exchange in self._exchanges):
                return
            log.info("reply_draining", message="Reading a reply to its end, to count its tokens")

    def _is_authorized(self, incoming: web.BaseRequest) -> bool:
        return all(
            hmac.compare_digest(
                incoming.headers.get(name, "").encode(errors="replace"), value.encode()
            )
            for name, value in self.placeholder.headers().items()
        )

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        stream = ClientStream(incoming)
        try:
            return await self._respond(incoming, stream)
        except web.HTTPException:
            raise
        except Exception as error:
            self.fail(error)
            return stream.end_with(_refusal(500, "the gateway failed"))

    async def _respond(self, incoming: web.BaseRequest, stream: ClientStream) -> web.StreamResponse:
        if incoming.method == "GET" and (answer := await self._look_up(incoming)):
            return answer
        route = self.upstream.route(incoming.rel_url.raw_path)
        if incoming.method != "POST" or route is None:
            return _refusal(404, "only the Messages API is served here")
        self.was_asked = True
        if not self._is_authorized(incoming):
            return _refusal(401, "this is not the run's placeholder credential")
        try:
            body = await incoming.clone(client_max_size=MAX_REQUEST_BYTES).read()
            parsed = json.loads(body)
        except (ValueError, RecursionError, ConnectionError):
            parsed = None
        if isinstance(parsed, dict) and route.model:
            parsed["model"] = route.model
        if not isinstance(parsed, dict) or not isinstance(parsed.get("model"), str):
            return _refusal(400, "the body must be a JSON object with a model")
        if not self._limits.web_tools and uses_web_tools(parsed):
            return _refusal(403, "web tools are off unless the network is `full`")
        headers = forwardable(incoming.headers)
        caller = self._identify(headers, parsed)
        request = Request(incoming.rel_url.raw_path_qs, headers, body, parsed, caller, route)
        if not self.halted.done() and (halt := await self._reason_to_halt(request)):
            self.halt(halt)
        if self.halted.done():
            return _refusal(403, self.halted.result().detail)
        # The request runs as its own task, so that it outlives the client's connection.
        task = asyncio.create_task(self._forward(stream, request))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)

    async def _look_up(self, incoming: web.BaseRequest) -> web.Response | None:
        path = incoming.rel_url.raw_path_qs
        if self._is_authorized(incoming) and (found := await self.upstream.look_up(path)):
            return web.Response(status=found[0], body=found[1], content_type="application/json")
        return None

    async def _reason_to_halt(self, request: Request) -> StopRequest | None:
        """Return the loop or limit that forbids this request, if there is one."""
        activity = self._activity if is_agent_step(request) else None
        if activity and (loop := await activity.on_request(request)):
            return loop
        if halt := self._limits.reached(self._ledger, turn=is_turn(request)):
            return halt
        budget, model = self._gateway.budget, request.parsed["model"]
        # The Developer is exempt, since it must tell finished work from an open question. Its
        # request is small, and the Worker's next one is refused.
        is_exempt = request.caller.agent == "developer"
        unheld = self._limits.cannot_hold(self._ledger, batch_is_capped=bool(budget.limit_usd))
        if unheld and not is_exempt:
            return unheld
        if budget.exhausted and not is_exempt:
            return StopRequest(
                "cancelled", f"The batch reached its --max-cost of ${budget.limit_usd:g}."
            )
        has_cost_limit = self._limits.needs_prices or budget.limit_usd
        # A cloud's reply names the model behind a deployment. `cannot_hold` then checks its price.
        is_priced = self._gateway.prices.of(model) or self.upstream.provider in CLOUDS
        if has_cost_limit and not is_priced:
            problem = f"No price is known for {label(model)}, so the cost limit cannot be held."
            return StopRequest("setup_error", f"{problem} Give it one under `prices`.")
        return None

    def _identify(self, headers: Mapping[str, str], body: dict[str, Any]) -> Caller:
        """Return who sent a request, and give a subagent its name when it first appears."""
        caller = replace(self._caller, phase=self.phase)
        agent_id = headers.get("x-claude-code-agent-id")
        if agent_id is None:
            return caller
        if agent_id not in self._subagents:
            kind = label(headers.get("x-claude-code-agent-type", "agent"))
            if kind == "custom" and self._activity:
                kind = label(self._activity.subagent_type(body) or kind)
            parent = self._subagents.get(headers.get("x-claude-code-parent-agent-id", ""), caller)
            name = f"subagent:{kind}:{len(self._subagents) + 1}"
            self.subagents[kind] += 1
            self._subagents[agent_id] = replace(parent, agent=name)
        return self._subagents[agent_id]

    async def _forward(self, stream: ClientStream, request: Request) -> web.StreamResponse:
        """Send a request, with retries. Failed tries and waits are not counted as run time."""
        policy = self._gateway.retry_policy
        send_at = since = now()
        for tries in itertools.count(1):
            while (send_at := max(send_at, policy.paused_until)) > now():
                self._clock.exclude(since, send_at)
                if not await self._hold(stream, request, send_at):
                    return stream.end_with(_refusal(503, "nobody waits for this request any more"))
            exchange = await self._send_once(stream, request)
            if exchange.broken_off:
                self._clock.exclude(since, now())
            if exchange.fault is None:
                policy.note_success()
            if exchange.fault is None or exchange.delivered:
                break
            retry_at = policy.retry_at(exchange.fault, exchange.headers, tries, since)
            if retry_at is None:
                log.debug("model_request_given_up", agent=request.caller.agent, tries=tries)
                exchange.response.headers["x-should-retry"] = "false"
                # Claude Code would retry a cut stream, and go on after a subagent's failure.
                if stream.response is not None or exchange.fault.stops_the_batch:
                    self.halt(StopRequest("infrastructure", exchange.fault.text))
                break
            send_at, wait = retry_at, round(retry_at - now(), 1)
            log.debug("model_request_retry", agent=request.caller.agent, tries=tries, wait=wait)
        return exchange.response if exchange.delivered else stream.end_with(exchange.response)

    async def _hold(self, stream: ClientStream, request: Request, until: float) -> bool:
        """Hold a request back, and tell whether anybody still waits for it afterwards."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), until - now())
        if self._closing.is_set():
            return False
        if stream.client_gone:
            # A later request makes up for a step, but not for a hook's question that timed out.
            agent = request.caller.agent if is_agent_step(request) else "auxiliary"
            fault = Fault("Claude Code gave up on a request while bench waited for the service.")
            self.faults.record(agent, next(self._numbers), fault)
        return not stream.client_gone

    async def _send_once(self, stream: ClientStream, request: Request) -> Exchange:
        number = next(self._numbers)
        exchange: Exchange = Exchange(
            stream,
            on_start=lambda: self._record_in_flight(request, exchange),
            on_finish=lambda: self._on_finish(request, number, exchange),
        )
        self._exchanges.add(exchange)
        self._record_in_flight(request, exchange)
        try:
            await exchange.run(self.upstream, request)
        finally:
            self._exchanges.discard(exchange)
            self._last_active = now()
        return exchange

    def _on_finish(self, request: Request, number: int, exchange: Exchange) -> None:
        if exchange.fault and exchange.fault.status == 401:
            detail = advice.refused_credential(exchange.fault, self.upstream.credential)
            self.halt(StopRequest("credential", detail))
        if not is_message(request):
            return
        self._record(request, exchange)
        refused = exchange.meter.stop_reason == "refusal"
        if refused:
            self.refusals[request.caller.agent] += 1
        if is_turn(request):
            self.last_turn_refused = refused
        stalled = now() - exchange.last_received > STALL_SECONDS
        # A reply that we cancelled says nothing about the service, unless it had long been silent.
        conclusive = stalled or not exchange.cancelled
        if conclusive and not is_auxiliary(request):
            self._record_fault(request, number, exchange.fault)

    def _record_fault(self, request: Request, number: int, fault: Fault | None) -> None:
        agent, model = request.caller.agent, label(request.parsed["model"])
        # A cloud grants access model by model, so its 403 may concern only this one.
        is_denied = fault and fault.status == 403 and self.upstream.provider in CLOUDS
        if fault and (is_denied or fault.status == 404) and self.blames_workflow(agent, model):
            fault = None
        elif fault and is_denied:
            detail = advice.denied_model(fault, self.upstream.credential, model)
            self.halt(StopRequest("credential", detail))
        elif fault and fault.status == 404:
            fault = fault._replace(text=advice.missing_model(fault, self.upstream.provider, model))
        self.faults.record(agent, number, fault)

    def _entries(self, request: Request, exchange: Exchange) -> list[Entry]:
        meter, compaction = exchange.meter, is_compaction(request)
        return entries_for(request, exchange.status, meter, self._gateway, compaction=compaction)

    def _record_in_flight(self, request: Request, exchange: Exchange) -> None:
        if is_message(request):
            self._ledger.open(exchange, self._entries(request, exchange)[-1])

    def _record(self, request: Request, exchange: Exchange) -> None:
        meter, caller = exchange.meter, request.caller
        entries, is_step = self._entries(request, exchange), meter.exact and is_agent_step(request)
        if is_step:
            entries[-1].turn, entries[-1].tools = is_turn(request), meter.tools
        for entry in entries:
            self._charge(entry, spared=exchange.broken_off)
            if entry.compaction and entry.answered and self._activity:
                self._activity.on_compaction(caller, entry)
        self._ledger.close(exchange)
        if is_step and self._activity:
            self._activity.on_reply(caller, meter)

    def _charge(self, entry: Entry, *, spared: bool) -> None:
        """Add an entry to the ledger and the batch's spending. A spared one uses up no limit."""
        logged = entry.model_dump(include={"agent", "phase", "model", "status", "exact"})
        log.debug("model_request_ended", tokens=entry.known_tokens, **logged)
        budget = self._gateway.budget
        budget.spent_usd += entry.cost_usd or 0
        if spared:
            self._limits = self._limits.sparing(entry.cost_usd or 0, entry.known_tokens)
        try:
            self._ledger.add(entry)
        except OSError as error:
            self.halt(StopRequest("ledger", f"The ledger could not be written: {error}"))
        budget.why_unknown = budget.why_unknown or self._ledger.why_cost_is_unknown

    def fail(self, error: Exception) -> None:
        """Halt for an exception on the host. The Worker would otherwise go on, at its own loss."""
        log.debug("serving_failed", exc_info=error)
        self.halt(StopRequest("infrastructure", describe(error), error))

    def halt(self, halt: StopRequest) -> None:
        """Refuse all further requests. Only the first reason is kept."""
        if not self.halted.done():
            log.debug("relay_halted", agent=self._caller.agent, reason=halt.reason)
            self.halted.set_result(halt)


def _refusal(status: int, message: str) -> web.Response:
    log.debug("model_request_refused", status=status)
    headers = {"x-should-retry": "false", "content-type": "application/json"}
    body = error_body("invalid_request_error", f"bench: {message}")
    return web.Response(status=status, headers=headers, body=body)
