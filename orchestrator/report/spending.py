"""Where a baseline's tokens and time went, as means of its runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from orchestrator.analysis import measures
from orchestrator.report.overview import Listed
from orchestrator.store.baseline import ByTask
from orchestrator.store.records import Run

__all__ = ["SPLITS", "split", "tokens_by_agent"]

_Split = Callable[[Run], Mapping[str, float] | None]


def tokens_by_agent(run: Run) -> Mapping[str, float] | None:
    """Count subagents by their kind: their numbers mean nothing across runs."""
    if run.metrics.tokens_by_agent is None:
        return None
    found: Counter[str] = Counter()
    for name, count in run.metrics.tokens_by_agent.items():
        found[name.rpartition(":")[0] if name.count(":") > 1 else name] += count
    return found


def _seconds_by_phase(run: Run) -> Mapping[str, float] | None:
    times = run.metrics.runtime_ms_by_phase
    return None if times is None else {name: ms / 1000 for name, ms in times.items()}


def _seconds_by_agent(run: Run) -> Mapping[str, float] | None:
    total, developer = run.metrics.total_runtime_ms, run.metrics.developer_ms
    if total is None or developer is None:
        return None
    return {"worker and subagents": max(total - developer, 0) / 1000, "developer": developer / 1000}


SPLITS: dict[str, _Split] = {
    "Tokens by phase": lambda run: run.metrics.tokens_by_phase,
    "Tokens by agent": tokens_by_agent,
    "Time by phase": _seconds_by_phase,
    "Time by agent": _seconds_by_agent,
}


def split(runs: Sequence[Listed], how: _Split) -> dict[str, float] | None:
    """Return the parts of the mean that `compare` gives, or None if any run's are unknown."""
    used = [each.run for each in runs if each.counted]
    tasks: ByTask = {}
    for run in used or (each.run for each in runs if each.run.status == "completed"):
        tasks.setdefault(run.task if used else None, []).append(run)
    parts = {id(run): how(run) for group in tasks.values() for run in group}
    if not parts or None in parts.values():
        return None

    def mean(name: str) -> float:
        return measures.mean(tasks, lambda run: (parts[id(run)] or {}).get(name, 0)) or 0

    names = dict.fromkeys(name for each in parts.values() for name in each or ())
    return {name: value for name in names if (value := mean(name)) > 0}
