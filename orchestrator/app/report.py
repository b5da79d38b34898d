"""Gathering what a report shows."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator.analysis.overview import Overview, build_overview
from orchestrator.app.outdated import warn_of_edited_tasks
from orchestrator.app.stored import StoredResults
from orchestrator.store.ablations import stored_ablations

__all__ = ["default_page_path", "report"]


def report(
    stored: StoredResults,
    against: str | None,
    tasks: Sequence[str],
    tags: Sequence[str],
    only: Sequence[str],
) -> Overview:
    """Return the comparison, the trends and every run, ready to be rendered in any format."""
    if stored.benchmark.base or not stored_ablations(stored.results):
        stored.require_baselines()
    warn_of_edited_tasks(stored)
    return build_overview(
        stored.benchmark,
        stored.results,
        stored.baselines,
        against,
        tasks,
        tags,
        only,
        stored.run_command,
    )


def default_page_path(stored: StoredResults) -> Path:
    """Return a path that git ignores: a page holds solutions, which no Worker may clone later."""
    stored.results.make_ready()
    return stored.results.run_folder("report.html").path
