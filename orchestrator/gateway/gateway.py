"""The state that all the model requests of one command share."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.config.models import Prices
from orchestrator.gateway.retries import PATIENCE_SECONDS, RetryPolicy
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.gateway.upstreams.kinds import choose_upstream
from orchestrator.gateway.upstreams.script import load_script
from orchestrator.gateway.upstreams.scripted import ScriptedModel
from orchestrator.interrupts import run_interruptibly

__all__ = ["Gateway", "open_gateway"]

MAX_AGENTS = 4

log = get_logger(__name__)


@dataclass
class BatchBudget:
    """A batch's cost limit, and its spending over all runs, attempts and judges."""

    limit_usd: float | None = None
    spent_usd: float = 0
    why_unknown: str | None = None
    """Why `spent_usd` misses some of the spending, as the start of a sentence."""

    @property
    def exhausted(self) -> bool:
        return self.limit_usd is not None and self.spent_usd >= self.limit_usd


@dataclass(frozen=True)
class Gateway:
    """The upstream, prices, retry policy and budget that every `Relay` of a command uses."""

    upstream: Upstream
    prices: Prices = field(default_factory=Prices)
    retry_policy: RetryPolicy = field(default_factory=RetryPolicy)
    budget: BatchBudget = field(default_factory=BatchBudget)
    agent_slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_AGENTS))
    """Limits concurrent Developers and judges: each is a 150 MB Claude Code on the host."""

    async def close(self) -> None:
        await self.upstream.close()


def open_gateway(
    prices: Prices, script: Path | None, patience_seconds: float = PATIENCE_SECONDS
) -> Gateway:
    """Return a gateway to the scripted model, or else sign in to the environment's service."""
    if script == Path("bundled") and not script.exists():
        script = folders.bundled("benchmarks") / "suite" / "script.yaml"
    upstream = ScriptedModel(load_script(script)) if script else choose_upstream(os.environ)
    run_interruptibly(_sign_in(upstream))
    return Gateway(upstream, prices, RetryPolicy(patience_seconds))


async def _sign_in(upstream: Upstream) -> None:
    source = await upstream.sign_in()
    log.debug("signed_in", provider=upstream.provider, host=upstream.host, source=source)
