"""Removing old runs from the baselines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from structlog import get_logger

from orchestrator.analysis.matching import require_key
from orchestrator.app.stored import StoredResults
from orchestrator.store import prune as pruning
from orchestrator.store.batches import unfinished_batches
from orchestrator.store.prune import Removal

__all__ = ["prune"]

log = get_logger(__name__)


def prune(
    stored: StoredResults,
    keep: int,
    *,
    keys: Sequence[str],
    files_only: bool,
    dry_run: bool,
    preview: Callable[[list[Removal]], None] | None = None,
) -> list[Removal]:
    """Remove all but the `keep` newest runs of each task. `preview` sees them before they go."""
    for key in keys:
        require_key("--baseline", key, stored.baselines)
    for path in unfinished_batches(stored.results):
        advice = f"`run --resume` ends it, as does removing {path}"
        log.info("unfinished_batch_kept", message=f"An unfinished batch keeps its runs. {advice}")
    remove = partial(pruning.prune, stored.results, keep, keys=keys or None, files_only=files_only)
    if preview:
        preview(remove(dry_run=True))
    return remove(dry_run=dry_run)
