"""Measures a workflow's first request for free: the real Claude Code asks a scripted model."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.errors import EngineError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger, read_entries
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.gateway.upstreams.script import Rule, Script, Step
from orchestrator.gateway.upstreams.scripted import ScriptedModel
from orchestrator.run import launch
from orchestrator.run.cell import Cell
from sandbox import contract as c
from sandbox.contract.parts import PartsChecked, PartStatus
from sandbox.link import Channel, Link, LinkError

__all__ = ["Probe", "probe"]


@dataclass
class Probe:
    tokens: int | None = None
    """The scripted model's estimate of the first request. None if none was made."""
    parts: list[PartStatus] = field(default_factory=list)
    problem: str | None = None
    """Why no request was made."""


async def probe(cell: Cell, scratch: Path) -> Probe:
    """Set a workflow up, and let Claude Code take one turn."""
    name, found, egress = f"probe-{secrets.token_hex(6)}", Probe(), launch.egress_for(cell)
    gateway = Gateway(ScriptedModel(Script(rules=[Rule(replies=[Step(text="Done.")])])))
    limits = Limits(max_turns=1, web_tools=cell.task.sandbox.network == "full")
    relay = Relay(gateway, Ledger(scratch / name), limits, Caller())

    async def answer(message: c.Message) -> c.Message:
        if isinstance(message, PartsChecked):
            found.parts += message.parts
        return c.Reply(text=None) if isinstance(message, c.TurnEnded) else c.Done()

    async def serve(kind: str, channel: Channel) -> None:
        await (relay if kind == c.MODEL_CHANNEL else egress).serve(channel)

    try:
        async with (
            relay,
            cell.engine.box(name) as box,
            Link(box.wire, answer, serve, host=True) as link,
        ):
            found.problem = (await launch.set_up(link, cell, egress)).problem
            if not found.problem:
                found.problem = await _take_one_turn(link, cell, relay)
    except (LinkError, TimeoutError) as error:
        raise EngineError(f"`{cell.workflow.name}` could not be measured: {error!r}") from error
    turns = (entry.usage for entry in read_entries(scratch / name) if entry.turn)
    found.tokens = next((usage.input for usage in turns if usage), None)
    return found


async def _take_one_turn(link: Link, cell: Cell, relay: Relay) -> str | None:
    """Wait until the Worker ends, or a hook makes it ask again. Return what it said on ending."""
    order = launch.work_order(cell, relay.upstream, relay.placeholder)
    worker = asyncio.create_task(link.ask(order, c.Finished))
    endings: list[asyncio.Future[Any]] = [worker, relay.halted]
    try:
        async with asyncio.timeout(launch.START_SECONDS):
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        return worker.result().detail if worker.done() else None
    finally:
        worker.cancel()
        await asyncio.gather(worker, return_exceptions=True)
