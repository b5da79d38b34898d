"""Removing the containers, images and folders that a killed bench left."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from structlog import get_logger

from orchestrator import folders
from orchestrator.app.engines import DEFAULT_ENGINE
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Leftover
from orchestrator.engines.choice import Engines
from orchestrator.errors import BenchError, EngineError

__all__ = ["Cleanup", "clean"]

log = get_logger(__name__)


@dataclass
class Cleanup:
    """The leftovers that were removed, or would be, and the errors met on the way."""

    removed: list[Leftover] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def clean(engine: str | None, *, images: bool, cache: bool, dry_run: bool) -> Cleanup:
    """Remove every leftover that can be removed. One failure does not stop the rest."""
    cleanup, leftovers = Cleanup(), []
    try:
        connected = Engines(engine or DEFAULT_ENGINE).connect(SandboxSettings())
        leftovers += connected.leftovers(images=images)
    except EngineError as error:
        cleanup.problems.append(f"{error}\nWith --local, only folders are cleaned.")
    for leftover in [*leftovers, *_leftover_folders(cache=cache)]:
        try:
            if not dry_run:
                leftover.remove()
            cleanup.removed.append(leftover)
        except BenchError as error:
            cleanup.problems.append(str(error))
    return cleanup


def _leftover_folders(*, cache: bool) -> list[Leftover]:
    repositories = folders.cache_path("repositories")
    kinds = dict.fromkeys([*folders.abandoned(), *folders.abandoned(repositories)], "folder")
    if cache and folders.is_free(repositories):
        kinds |= dict.fromkeys(sorted(repositories.iterdir()), "cache")
    elif cache and repositories.exists():
        log.info("cache_in_use", message="A live batch uses the cached repositories, so they stay.")
    return [
        Leftover(kind, str(path), None, partial(folders.purge, path))
        for path, kind in kinds.items()
    ]
