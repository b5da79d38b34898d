"""The ledger records every model request. All token counts and costs come from it."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from orchestrator.base_schema import BaseSchema
from orchestrator.gateway.usage import Usage
from orchestrator.store.lines import append_line, read_lines

__all__ = ["Entry", "Ledger", "read_entries"]


class Entry(BaseSchema):
    """One attempt at one model request, or a part of its reply that is billed by itself."""

    time: datetime
    agent: str
    phase: str
    model: str
    """The model that answered, or else the one that was asked for."""
    in_place_of: str | None = None
    """The model that was asked for, if another one answered."""
    status: int | None
    """None if no answer came."""
    turn: bool
    """Whether this was an answered request of the main conversation."""
    compaction: bool = False
    """Whether this summarised a conversation to make room in its context."""
    usage: Usage | None
    """None if the reply's token counts could not be read."""
    cost_usd: float | None
    tools: list[str]
    exact: bool
    """False if the reply ended before its final token count."""
    message_id: str | None = None

    @property
    def answered(self) -> bool:
        """Whether a whole reply came. Only a whole reply is found to have no token counts."""
        return self.status == 200 and (self.exact or self.usage is None)

    @property
    def known_tokens(self) -> int:
        return self.usage.total if self.usage else 0


def read_entries(path: Path) -> Iterator[Entry]:
    """Yield a ledger's entries, then those of the requests that were never seen to end."""
    for each in (path, *sorted(path.parent.glob(f".{path.name}.*.open"))):
        yield from read_lines(each, Entry)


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
        self.unmetered = 0
        """The number of replies whose token counts could not be read."""
        self.substitutions: dict[str, list[str]] = {}
        """The models that answered in place of another, by the model that was asked for."""
        self.compactions = 0
        self.compaction_tokens = 0
        self.compaction_cost_usd: float | None = 0
        self.exact = True
        self._path = path
        self._open_files: dict[object, Path] = {}

    @property
    def known_tokens(self) -> int:
        return self.tokens_by_agent.total()

    @property
    def tokens(self) -> int | None:
        return None if self.unmetered else self.known_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.why_cost_is_unknown else round(self.known_cost_usd, 8)

    @property
    def why_cost_is_unknown(self) -> str | None:
        """The cause as the start of a sentence, or None if the cost is known."""
        if self.unmetered:
            return "The model endpoint's replies hold no token counts that bench can read"
        if self.unpriced_models:
            return f"No price is known for {', '.join(sorted(self.unpriced_models))}"
        return None

    @property
    def notes(self) -> list[str]:
        """The remarks that a reader of these totals should see."""
        notes = [
            f"{' and '.join(answered)} answered in place of {asked}."
            for asked, answered in self.substitutions.items()
        ]
        if cause := self.why_cost_is_unknown:
            unknown = "tokens and cost are" if self.unmetered else "cost is"
            notes.append(f"{cause}, so the {unknown} unknown.")
        return notes

    @classmethod
    def read(cls, path: Path) -> Ledger:
        """Return the totals of a file that an earlier process wrote."""
        ledger = cls(path)
        for entry in read_entries(path):
            ledger._count(entry)
        return ledger

    def add(self, entry: Entry) -> None:
        self._count(entry)
        append_line(self._path, entry)

    def open(self, request: object, so_far: Entry) -> None:
        """Keep what is known of a request in flight in a file of its own, in case of a kill."""
        name = f".{self._path.name}.{secrets.token_hex(4)}.open"
        self.close(request)
        self._open_files[request] = self._path.with_name(name)
        with suppress(OSError):  # `add` reports a broken disk when the request ends.
            append_line(self._open_files[request], so_far)

    def close(self, request: object) -> None:
        """Remove the file that `open` wrote for a request."""
        if path := self._open_files.pop(request, None):
            with suppress(OSError):
                path.unlink()

    def _count(self, entry: Entry) -> None:
        for costs, name in (
            (self.cost_by_agent, entry.agent),
            (self.cost_by_phase, entry.phase),
            (self.cost_by_model, entry.model),
        ):
            costs[name] = _plus(costs.get(name, 0), entry.cost_usd)
        self.tokens_by_agent[entry.agent] += entry.known_tokens
        self.tokens_by_phase[entry.phase] += entry.known_tokens
        self.tokens_by_model[entry.model] += entry.known_tokens
        self.tool_counts.update(entry.tools)
        self.turns += entry.turn
        self.exact &= entry.exact
        self.known_cost_usd += entry.cost_usd or 0
        if entry.usage is None:
            self.unmetered += 1
        else:
            kinds = {"input", "output", "cache_read", "cache_write"}
            self.tokens_by_kind.update(entry.usage.model_dump(include=kinds))
            if entry.cost_usd is None:
                self.unpriced_models.add(entry.model)
        if entry.in_place_of:
            answered = {*self.substitutions.get(entry.in_place_of, ()), entry.model}
            self.substitutions[entry.in_place_of] = sorted(answered)
        if entry.compaction:
            self.compactions += entry.answered
            self.compaction_tokens += entry.known_tokens
            self.compaction_cost_usd = _plus(self.compaction_cost_usd, entry.cost_usd)


def _plus(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else round(total + cost, 8)
