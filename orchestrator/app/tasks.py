"""Showing which tasks tell workflows apart."""

from __future__ import annotations

from orchestrator.analysis.matching import scored_baselines
from orchestrator.analysis.task_health import TaskReport, task_health
from orchestrator.app.stored import StoredResults

__all__ = ["tasks"]


def tasks(stored: StoredResults) -> TaskReport:
    """Return the health of each task. With no stored runs, it is unknown."""
    benchmark = stored.benchmark
    rows = task_health(benchmark, scored_baselines(benchmark, stored.baselines))
    return TaskReport(benchmark=benchmark.name, scripted=stored.results.scripted, tasks=rows)
