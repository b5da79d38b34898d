"""Listing and comparing stored baselines."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.analysis import comparison
from orchestrator.analysis.cost_split import cost_reader
from orchestrator.analysis.models import Comparison, Method
from orchestrator.app.outdated import warn_of_edited_tasks
from orchestrator.app.stored import StoredResults

__all__ = ["compare", "list_baselines"]


def list_baselines(stored: StoredResults, method: Method) -> Comparison:
    """Summarise each baseline. There may be none."""
    return comparison.compare(
        stored.benchmark,
        stored.baselines,
        None,
        scripted=stored.results.scripted,
        method=method,
        details=False,
    )


def compare(
    stored: StoredResults,
    against: str | None = None,
    *,
    only: Sequence[str] = (),
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    method: Method = "t",
    details: bool = True,
) -> Comparison:
    """Give a verdict on each baseline against the reference."""
    stored.require_baselines()
    warn_of_edited_tasks(stored)
    return comparison.compare(
        stored.benchmark,
        stored.baselines,
        against,
        scripted=stored.results.scripted,
        only=only,
        tasks=tasks,
        tags=tags,
        method=method,
        details=details,
        run_command=stored.run_command,
        read_costs=cost_reader(stored.results, stored.benchmark.prices) if details else None,
    )
