"""A run's times and counts. None comes from a file that the Worker could edit."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.gateway.clock import Clock
from orchestrator.gateway.ledger import Ledger
from orchestrator.store.records import Metrics

__all__ = ["Tally", "ledger_metrics"]


class Tally:
    def __init__(self) -> None:
        self.clock = Clock()
        self.prompts = 0
        self.commands: Counter[str] = Counter()
        self._phase_starts: dict[str, float] = {}
        self._developer_seconds = 0.0
        self._answering = 0
        self._last_active = time.monotonic()

    @property
    def last_active(self) -> float:
        """The last moment at which the harness spoke or the Developer was answering."""
        return time.monotonic() if self._answering else self._last_active

    def begin(self, phase: str) -> None:
        self.clock.start()
        self._phase_starts[phase] = self.clock.elapsed if self._phase_starts else 0
        self._last_active = time.monotonic()

    @contextmanager
    def answering(self) -> Iterator[None]:
        self._answering += 1
        began = self.clock.elapsed
        try:
            yield
        finally:
            self._answering -= 1
            self._developer_seconds += self.clock.elapsed - began
            self._last_active = time.monotonic()

    def metrics(self) -> Metrics:
        marks = [_ms(each) for each in (*self._phase_starts.values(), self.clock.elapsed)]
        return Metrics(
            total_runtime_ms=marks[-1],
            runtime_ms_by_phase={
                phase: marks[n + 1] - marks[n] for n, phase in enumerate(self._phase_starts)
            },
            developer_ms=_ms(self._developer_seconds),
            waited_ms=_ms(self.clock.waited),
            prompt_count=self.prompts,
            commands=self.commands,
        )


def ledger_metrics(metrics: Metrics, ledger: Ledger) -> Metrics:
    """Return `metrics` with all that a ledger tells."""
    split = [
        f"{what}_by_{how}" for what in ("tokens", "cost") for how in ("agent", "phase", "model")
    ]
    counts = {
        name: dict(getattr(ledger, name)) for name in (*split, "tokens_by_kind", "tool_counts")
    }
    totals = {
        "total_tokens": ledger.tokens,
        "total_cost_usd": ledger.cost_usd,
        "turn_count": ledger.turns,
        "exact": ledger.exact,
    }
    return metrics.model_copy(update=counts | totals)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
