"""Following each workflow's scores over time."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.analysis.trend import Trend, trends
from orchestrator.app.stored import StoredResults
from orchestrator.config.document import suggest
from orchestrator.errors import ConfigError
from orchestrator.store.history import read_history

__all__ = ["history"]


def history(stored: StoredResults, workflows: Sequence[str], last: int) -> list[Trend]:
    """Return the `last` batches of the workflows named, or else of all."""
    entries = read_history(stored.results, stored.baselines)
    known = sorted({entry.workflow for entry in entries})
    for name in workflows:
        if known and name not in known:
            raise ConfigError(f"--workflow: `{name}` has no history. {suggest(name, known)}")
    return trends([entry for entry in entries if entry.workflow in (workflows or known)], last)
