"""Whether a task can be scored at all, found out before anything is spent."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.engines.base import Engine
from orchestrator.scoring.scheme import Scheme

__all__ = ["preflight"]


async def preflight(schemes: Sequence[Scheme], engine: Engine) -> None:
    """Raise a `BenchError` if these schemes' checks could not run in this engine's boxes."""
