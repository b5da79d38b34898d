"""A client that speaks to a relay as Claude Code would, without the cost of starting one."""

import asyncio
import json
import os
import tempfile
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from yarl import URL

from orchestrator.config.models import Prices
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.gateway.upstreams.kinds import choose_upstream


@dataclass
class Client:
    gateway: Gateway
    ledger: Ledger
    relay: Relay
    session: aiohttp.ClientSession
    statuses: list[int] = field(default_factory=list)
    body: bytes | None = None
    """The last reply's body, or None if that was cut."""

    @property
    def status(self):
        return self.statuses[-1]

    @property
    def halt(self):
        return self.relay.halted.result() if self.relay.halted.done() else None

    async def send(self, path, body=None, headers=None):
        """Send a POST, or a GET if there is no body."""
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        url, self.body = URL(path, encoded=True), None
        reply = await self.session.request(method, url, data=data, headers=headers)
        self.statuses.append(reply.status)
        with suppress(aiohttp.ClientPayloadError):
            self.body = await reply.read()


@asynccontextmanager
async def connected(limits=None, prices=None):
    gateway = Gateway(choose_upstream(os.environ), prices or Prices())
    try:
        await gateway.upstream.sign_in()
        with tempfile.TemporaryDirectory() as folder:
            ledger = Ledger(Path(folder, "ledger.jsonl"))
            async with Relay(gateway, ledger, limits or Limits(), Caller()) as relay:
                headers = relay.placeholder.headers() | {"content-type": "application/json"}
                async with aiohttp.ClientSession(await relay.listen(), headers=headers) as session:
                    yield Client(gateway, ledger, relay, session)
    finally:
        await gateway.close()


def talk(*steps, **options):
    """Send each request, call each function with the client, and return the client."""

    async def scenario():
        async with connected(**options) as client:
            for step in steps:
                step(client) if callable(step) else await client.send(*step)
        return client

    return asyncio.run(scenario())
