"""The ledger records every model request. All token counts and costs come from it."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from pathlib import Path

from orchestrator.base_schema import BaseSchema
from orchestrator.gateway.meter import Usage
from orchestrator.store.lines import append_line, read_lines

__all__ = ["Entry", "Ledger"]


class Entry(BaseSchema):
    """One attempt at one model request."""

    time: datetime
    agent: str
    phase: str
    model: str
    status: int | None
    """None if no answer came."""
    turn: bool
    """Whether this was an answered request of the main conversation."""
    usage: Usage
    cost_usd: float | None
    tools: list[str]
    exact: bool
    """False if the reply ended before its final token count."""
    message_id: str | None = None


class Ledger:
    """Appends entries to a file on the host, and keeps their totals."""

    def __init__(self, path: Path) -> None:
        self.tokens_by_agent: Counter[str] = Counter()
        self.tokens_by_phase: Counter[str] = Counter()
        self.tokens_by_model: Counter[str] = Counter()
        self.tokens_by_kind: Counter[str] = Counter()
        self.cost_by_agent: dict[str, float | None] = {}
        self.cost_by_phase: dict[str, float | None] = {}
        self.cost_by_model: dict[str, float | None] = {}
        self.tool_counts: Counter[str] = Counter()
        self.turns = 0
        self.known_cost_usd = 0.0
        self.unpriced_models: set[str] = set()
        self.exact = True
        self._path = path

    @property
    def tokens(self) -> int:
        return self.tokens_by_agent.total()

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_models else round(self.known_cost_usd, 8)

    @classmethod
    def read(cls, path: Path) -> Ledger:
        """Return the totals of a file that an earlier process wrote."""
        ledger = cls(path)
        for entry in read_lines(path, Entry):
            ledger._count(entry)
        return ledger

    def add(self, entry: Entry) -> None:
        self._count(entry)
        append_line(self._path, entry)

    def _count(self, entry: Entry) -> None:
        for costs, name in (
            (self.cost_by_agent, entry.agent),
            (self.cost_by_phase, entry.phase),
            (self.cost_by_model, entry.model),
        ):
            before, cost = costs.get(name, 0), entry.cost_usd
            costs[name] = None if before is None or cost is None else round(before + cost, 8)
        self.tokens_by_agent[entry.agent] += entry.usage.total
        self.tokens_by_phase[entry.phase] += entry.usage.total
        self.tokens_by_model[entry.model] += entry.usage.total
        kinds = {"input", "output", "cache_read", "cache_write"}
        self.tokens_by_kind.update(entry.usage.model_dump(include=kinds))
        self.tool_counts.update(entry.tools)
        self.turns += entry.turn
        self.exact &= entry.exact
        if entry.cost_usd is None:
            self.unpriced_models.add(entry.model)
        else:
            self.known_cost_usd += entry.cost_usd
