"""A run's times and counts. The host measures them all, so the Worker cannot edit them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.gateway.clock import Clock
from orchestrator.gateway.ledger import Ledger
from orchestrator.store.records import Metrics
from sandbox.pauses import now

__all__ = ["Tally", "with_ledger_totals"]


class Tally:
    """Keeps the clock of one attempt, and counts its prompts and slash commands."""

    def __init__(self) -> None:
        self.clock = Clock()
        self.prompts = 0
        self.commands: Counter[str] = Counter()
        self._phase_starts: dict[str, float] = {}
        self._developer_seconds = 0.0
        self._answering = 0
        self._last_active = now()

    @property
    def last_active(self) -> float:
        """The last moment at which the harness spoke or the Developer was answering."""
        return now() if self._answering else self._last_active

    def start_phase(self, phase: str) -> None:
        self.clock.start()
        self._phase_starts[phase] = self.clock.elapsed if self._phase_starts else 0
        self._last_active = now()

    @contextmanager
    def developer_answering(self) -> Iterator[None]:
        """Count the time inside the block as the Developer's, and not as idle."""
        self._answering += 1
        began = self.clock.elapsed
        try:
            yield
        finally:
            self._answering -= 1
            self._developer_seconds += self.clock.elapsed - began
            self._last_active = now()

    def metrics(self) -> Metrics:
        boundaries_ms = [_ms(each) for each in (*self._phase_starts.values(), self.clock.elapsed)]
        return Metrics(
            total_runtime_ms=boundaries_ms[-1],
            runtime_ms_by_phase={
                phase: boundaries_ms[n + 1] - boundaries_ms[n]
                for n, phase in enumerate(self._phase_starts)
            },
            developer_ms=_ms(self._developer_seconds),
            waited_ms=_ms(self.clock.waited),
            prompt_count=self.prompts,
            commands=self.commands,
        )


def with_ledger_totals(metrics: Metrics, ledger: Ledger) -> Metrics:
    """Return a copy of `metrics` with the ledger's tokens, costs and tool counts."""
    tokens = {
        "total_tokens": ledger.tokens,
        "tokens_by_agent": dict(ledger.tokens_by_agent),
        "tokens_by_phase": dict(ledger.tokens_by_phase),
        "tokens_by_model": dict(ledger.tokens_by_model),
        "tokens_by_kind": dict(ledger.tokens_by_kind),
        "compaction_tokens": ledger.compaction_tokens,
    }
    totals = {
        **(dict.fromkeys(tokens) if ledger.unmetered else tokens),
        "total_cost_usd": ledger.cost_usd,
        "turn_count": ledger.turns,
        "exact": ledger.exact,
        "substituted_models": dict(ledger.substitutions),
        "compactions": ledger.compactions,
        "compaction_cost_usd": ledger.compaction_cost_usd,
        "cost_by_agent": dict(ledger.cost_by_agent),
        "cost_by_phase": dict(ledger.cost_by_phase),
        "cost_by_model": dict(ledger.cost_by_model),
        "tool_counts": dict(ledger.tool_counts),
    }
    return metrics.model_copy(update=totals)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
