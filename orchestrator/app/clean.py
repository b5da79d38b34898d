"""Removing the containers, images and folders that a killed bench left."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from structlog import get_logger

from orchestrator import folders
from orchestrator.app.engines import DEFAULT_ENGINE
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Leftover
from orchestrator.engines.choice import Engines
from orchestrator.engines.claude_code import CACHE as CLAUDE_CODE_CACHE
from orchestrator.engines.local import box_folder
from orchestrator.errors import BenchError, EngineError
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.unfetched import unfetched_runs

__all__ = ["Cleanup", "clean"]

log = get_logger(__name__)


@dataclass
class Cleanup:
    """The leftovers that were removed, or would be, and the errors met on the way."""

    removed: list[Leftover] = field(default_factory=list)
    kept: list[tuple[Leftover, RunFolder]] = field(default_factory=list)
    """The leftovers that hold paid work, each with the folder of its run."""
    problems: list[str] = field(default_factory=list)


def clean(engine: str | None, *, images: bool, cache: bool, force: bool, dry_run: bool) -> Cleanup:
    """Remove the leftovers, but keep paid work unless forced. One failure stops no other."""
    cleanup, leftovers = Cleanup(), []
    try:
        connected = Engines(engine or DEFAULT_ENGINE).connect(SandboxSettings())
        leftovers += connected.leftovers(images=images)
    except EngineError as error:
        cleanup.problems.append(f"{error}\nWith --local, only folders are cleaned.")
    unfetched = unfetched_runs()
    for leftover in [*leftovers, *_leftover_folders(unfetched, cache=cache)]:
        if leftover.run_id in unfetched and not force:
            cleanup.kept.append((leftover, unfetched[leftover.run_id]))
            continue
        if leftover.kind == "image" and cleanup.kept:  # A kept container needs its image.
            continue
        try:
            if not dry_run:
                leftover.remove()
            cleanup.removed.append(leftover)
        except BenchError as error:
            cleanup.problems.append(str(error))
    return cleanup


def _leftover_folders(run_ids: Iterable[str], *, cache: bool) -> list[Leftover]:
    repositories = folders.cache_path("repositories")
    kinds = dict.fromkeys([*folders.abandoned(), *folders.abandoned(repositories)], "folder")
    if cache and folders.is_free(repositories):
        kinds |= dict.fromkeys(sorted(repositories.iterdir()), "cache")
    elif cache and repositories.exists():
        log.info("cache_in_use", message="A live batch uses the cached repositories, so they stay.")
    if cache and folders.is_free(releases := folders.cache_path(CLAUDE_CODE_CACHE)):
        kinds |= dict.fromkeys(sorted(releases.iterdir()), "cache")
    local_boxes = {box_folder(run_id): run_id for run_id in run_ids}
    return [
        Leftover(kind, str(path), local_boxes.get(path), partial(folders.purge, path))
        for path, kind in kinds.items()
    ]
