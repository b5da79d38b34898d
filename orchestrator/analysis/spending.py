"""Breaks a baseline's mean tokens and time down by phase and by agent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from orchestrator.analysis import measures
from orchestrator.analysis.matching import ScoredBaseline
from orchestrator.store.baseline import ByTask
from orchestrator.store.records import Run

__all__ = ["Spending", "spending"]

Spending = dict[str, dict[str, dict[str, float] | None]]
"""The mean parts of a run, by the breakdown's title and the baseline's key. None is unknown."""
_Breakdown = Callable[[Run], Mapping[str, float] | None]


def spending(sides: Sequence[ScoredBaseline]) -> Spending:
    """Return each breakdown that is known for at least one baseline."""
    breakdowns: dict[str, _Breakdown] = {
        "Tokens by phase": lambda run: run.metrics.tokens_by_phase,
        "Tokens by agent": _tokens_by_agent,
        "Time by phase": _seconds_by_phase,
        "Time by agent": _seconds_by_agent,
    }
    tables = {
        title: {side.key: _mean_parts(side.measured_runs, breakdown) for side in sides}
        for title, breakdown in breakdowns.items()
    }
    return {title: table for title, table in tables.items() if any(table.values())}


def _mean_parts(runs: ByTask, breakdown: _Breakdown) -> dict[str, float] | None:
    """Return the parts of the mean that `compare` gives, or None if any run's are unknown."""
    all_runs = [run for group in runs.values() for run in group]
    parts: dict[int, Mapping[str, float]] = {}
    for run in sorted(all_runs, key=lambda run: (run.task or "", run.timestamp)):
        if (own := breakdown(run)) is None:
            return None
        parts[id(run)] = own

    def mean(name: str) -> float:
        return measures.mean(runs, lambda run: parts[id(run)].get(name, 0)) or 0

    names = dict.fromkeys(name for own in parts.values() for name in own)
    return {name: value for name in names if (value := mean(name)) > 0} if parts else None


def _tokens_by_agent(run: Run) -> Mapping[str, float] | None:
    """Add up subagents of the same kind, because their numbers mean nothing across runs."""
    if run.metrics.tokens_by_agent is None:
        return None
    totals: Counter[str] = Counter()
    for name, count in run.metrics.tokens_by_agent.items():
        is_numbered = name.count(":") > 1
        totals[name.rpartition(":")[0] if is_numbered else name] += count
    return totals


def _seconds_by_phase(run: Run) -> Mapping[str, float] | None:
    times = run.metrics.runtime_ms_by_phase
    return None if times is None else {name: ms / 1000 for name, ms in times.items()}


def _seconds_by_agent(run: Run) -> Mapping[str, float] | None:
    total, developer = run.metrics.total_runtime_ms, run.metrics.developer_ms
    if total is None or developer is None:
        return None
    return {"worker and subagents": max(total - developer, 0) / 1000, "developer": developer / 1000}
