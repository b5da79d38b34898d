"""What all the model requests of one command share."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.config.models import Prices
from orchestrator.gateway.script import load_script
from orchestrator.gateway.scripted import ScriptedModel
from orchestrator.gateway.upstream import ModelService, Upstream

__all__ = ["Gateway", "open_gateway"]

AGENTS_AT_ONCE = 4


@dataclass(frozen=True)
class Gateway:
    upstream: Upstream
    prices: Prices = field(default_factory=Prices)
    seats: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AGENTS_AT_ONCE))
    """Each Developer or judge at work is a Claude Code on the host, of 150 MB."""

    async def close(self) -> None:
        await self.upstream.close()


def open_gateway(prices: Prices, script: Path | None) -> Gateway:
    """Return the way to the scripted model, or else to the service that the environment names."""
    upstream = ScriptedModel(load_script(script)) if script else ModelService(os.environ)
    return Gateway(upstream, prices)
