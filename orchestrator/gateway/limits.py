"""A run's limits. They are checked between requests, so a request in flight may exceed them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from orchestrator.errors import CredentialError, StorageError
from orchestrator.gateway.ledger import Ledger

__all__ = ["Limits", "StopRequest"]


class StopRequest(NamedTuple):
    """The reason why the gateway refuses a run's further requests."""

    reason: Literal[
        "completed",
        "budget",
        "token_limit",
        "max_turns",
        "loop",
        "cancelled",
        "setup_error",
        "infrastructure",
        "credential",
        "ledger",
    ]
    detail: str
    error: Exception | None = None
    """The exception that kept bench from serving the run, if that is the reason."""

    def raise_if_fatal(self) -> None:
        """Raise the error behind this request, or one that stops a batch that would only fail."""
        if self.error:
            raise self.error
        if self.reason == "credential":
            raise CredentialError(self.detail)
        if self.reason == "ledger":
            raise StorageError(self.detail)


@dataclass(frozen=True)
class Limits:
    max_turns: int | None = None
    max_budget_usd: float | None = None
    max_tokens: int | None = None
    web_tools: bool = False
    needs_prices: bool = False
    """Whether the user set the cost limit. A model without a price is then refused."""
    lost_usd: float = 0
    lost_tokens: int = 0
    """What was spent on replies that the service broke off. It counts towards neither limit."""

    def sparing(self, usd: float, tokens: int) -> Limits:
        """Return these limits with more spending that does not count towards them."""
        return replace(self, lost_usd=self.lost_usd + usd, lost_tokens=self.lost_tokens + tokens)

    def cannot_hold(self, ledger: Ledger, *, batch_is_capped: bool) -> StopRequest | None:
        """Return a refusal if the user set a limit that the ledger's totals no longer cover."""
        if (cause := ledger.why_cost_is_unknown) is None:
            return None
        if self.needs_prices or batch_is_capped:
            remedy = "Use another endpoint." if ledger.unmetered else "Add a price under `prices`."
            return StopRequest(
                "setup_error", f"{cause}, so the cost limit cannot be held. {remedy}"
            )
        if self.max_tokens and ledger.unmetered:
            return StopRequest("setup_error", f"{cause}, so `max_tokens` cannot be held.")
        return None

    def reached(self, ledger: Ledger, *, turn: bool) -> StopRequest | None:
        """Return the limit that forbids one more request, if any does."""
        if self.max_budget_usd and ledger.known_cost_usd - self.lost_usd >= self.max_budget_usd:
            return StopRequest("budget", f"The run reached its limit of ${self.max_budget_usd:g}.")
        if self.max_tokens and ledger.known_tokens - self.lost_tokens >= self.max_tokens:
            return StopRequest(
                "token_limit", f"The run reached its limit of {self.max_tokens} tokens."
            )
        if turn and self.max_turns and ledger.turns >= self.max_turns:
            return StopRequest("max_turns", f"The run reached its limit of {self.max_turns} turns.")
        return None
