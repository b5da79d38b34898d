"""What all the model requests of one command share."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import folders
from orchestrator.config.models import Prices
from orchestrator.gateway.retries import PATIENCE_SECONDS, RetryPolicy
from orchestrator.gateway.script import load_script
from orchestrator.gateway.scripted import ScriptedModel
from orchestrator.gateway.upstream import ModelService, Upstream

__all__ = ["Gateway", "open_gateway"]

AGENTS_AT_ONCE = 4


@dataclass
class BatchBudget:
    """What a batch has spent, over all its runs, tries and judges."""

    limit_usd: float | None = None
    spent_usd: float = 0

    @property
    def exhausted(self) -> bool:
        return self.limit_usd is not None and self.spent_usd >= self.limit_usd


@dataclass(frozen=True)
class Gateway:
    upstream: Upstream
    prices: Prices = field(default_factory=Prices)
    retry_policy: RetryPolicy = field(default_factory=RetryPolicy)
    budget: BatchBudget = field(default_factory=BatchBudget)
    seats: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AGENTS_AT_ONCE))
    """Each Developer or judge at work is a Claude Code on the host, of 150 MB."""

    async def close(self) -> None:
        await self.upstream.close()


def open_gateway(
    prices: Prices, script: Path | None, patience_seconds: float = PATIENCE_SECONDS
) -> Gateway:
    """Return the way to the scripted model, or else to the service that the environment names."""
    if script == Path("bundled") and not script.exists():
        script = folders.bundled("benchmarks") / "suite" / "script.yaml"
    upstream = ScriptedModel(load_script(script)) if script else ModelService(os.environ)
    return Gateway(upstream, prices, RetryPolicy(patience_seconds))
