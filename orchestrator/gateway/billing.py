"""Turns what the meter read of a reply into priced entries for the ledger. No I/O."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from orchestrator.config.models import Prices, same_model
from orchestrator.config.providers import CLOUDS, api_id
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Entry
from orchestrator.gateway.meter import Meter
from orchestrator.gateway.upstreams.base import Request
from orchestrator.gateway.usage import Part

__all__ = ["entries_for", "label"]


def entries_for(
    request: Request, status: int | None, meter: Meter, gateway: Gateway, *, compaction: bool
) -> list[Entry]:
    """Return an entry for each billed part of a reply. The last stands for the reply itself."""
    parts = meter.parts
    counts_prompt = any(part.usage and part.usage.prompt for part in parts)
    if meter.exact and not counts_prompt and gateway.upstream.host:
        parts = [Part(None)]  # Only a script reads a prompt for free. An endpoint's 0 is no count.
    entries = [
        _entry(part, request, status, meter, gateway, compaction=compaction) for part in parts
    ]
    entries[-1].message_id = meter.message_id
    return entries


def _entry(
    part: Part,
    request: Request,
    status: int | None,
    meter: Meter,
    gateway: Gateway,
    *,
    compaction: bool,
) -> Entry:
    prices, asked = gateway.prices, label(request.parsed["model"])
    model = label(part.model or meter.model or api_id(asked))
    # The name of a deployment or an inference profile stands for whichever model answers.
    hides_model = gateway.upstream.provider in CLOUDS and not Prices().of(asked)
    is_as_asked = same_model(model, asked) or (hides_model and part.is_answer)
    priced_as = asked if is_as_asked and prices.of(asked) else model
    usage = part.usage
    if usage and request.route.regional and prices.rises_in_a_region(priced_as):
        usage = usage.model_copy(update={"regional": True})
    is_final = meter.exact or status not in (200, None)
    return Entry(
        time=datetime.now(UTC),
        agent=request.caller.agent,
        phase=request.caller.phase,
        model=model,
        in_place_of=asked if part.is_answer and not is_as_asked else None,
        status=status,
        turn=False,
        compaction=compaction or part.kind == "compaction",
        usage=usage,
        cost_usd=usage.cost_usd(prices.of(priced_as)) if usage else None,
        tools=[],
        exact=is_final and usage is not None,
    )


def label(text: str) -> str:
    """Make a name from an untrusted request or reply safe to store and print."""
    return re.sub(r"[^!-~]", "_", text[:200])
