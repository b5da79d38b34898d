"""Sums up the gates of all the workflows that changed since a git ref."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from orchestrator.analysis.gate import Gate

__all__ = ["Gates"]

_WORST_FIRST = ("regression", "inconclusive", "pass")


@dataclass(frozen=True)
class Gates:
    """The result of `bench gate`. Only with `--base` can it hold no gate, or several."""

    benchmark: str
    scripted: bool
    base: str | None
    each: list[Gate]

    @property
    def failed(self) -> bool:
        return any(gate.failed for gate in self.each)

    @property
    def unchanged(self) -> str:
        """The headline if there is no gate."""
        return f"Pass: no workflow has changed since {self.base}."

    def as_dict(self) -> dict[str, Any]:
        """Return the worst gate's keys, and with `--base` also all the `gates`."""
        gates = sorted(self.each, key=lambda g: (not g.failed, _WORST_FIRST.index(g.status)))
        dumped = [gate.model_dump() for gate in gates]
        if not self.base:
            return dumped[0]
        no_change = dict.fromkeys(Gate.model_fields) | {
            "benchmark": self.benchmark,
            "scripted": self.scripted,
            "status": "pass",
            "failed": False,
            "headline": self.unchanged,
            **{name: [] for name in ("dropped", "missing", "notes")},
        }
        return (dumped[0] if dumped else no_change) | {"base": self.base, "gates": dumped}
