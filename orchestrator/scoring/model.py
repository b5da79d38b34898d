"""Opening the gateway for commands that only score, and so may need no model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator.config.models import Prices
from orchestrator.errors import CredentialError
from orchestrator.gateway.gateway import Gateway, open_gateway
from orchestrator.gateway.upstreams.scripted import ScriptedModel
from orchestrator.scoring.plan import ScoringPlan

__all__ = ["open_judges_gateway"]


def open_judges_gateway(
    prices: Prices, script: Path | None, plans: Sequence[ScoringPlan]
) -> Gateway:
    """Open the gateway for the judge. A credential is required only if a plan needs the model."""
    try:
        return open_gateway(prices, script)
    except CredentialError:
        if any(plan.needs_model for plan in plans):
            raise
        return Gateway(ScriptedModel.idle(), prices)
