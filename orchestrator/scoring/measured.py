"""The cache of what was measured about a check before any spending."""

from __future__ import annotations

import asyncio
import secrets
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import ValidationError
from structlog import get_logger

from orchestrator import folders
from orchestrator.base_schema import BaseSchema
from orchestrator.bundles import collect, digest, digest_files
from orchestrator.config.evaluation import Verifier
from orchestrator.engines.base import Engine
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.plan import ScoringPlan

__all__ = ["measured_once"]

_Measured = TypeVar("_Measured", bound=BaseSchema)

log = get_logger(__name__)


async def measured_once(
    plan: ScoringPlan,
    check: Check,
    engine: Engine,
    shape: type[_Measured],
    measure: Callable[[], Awaitable[_Measured]],
    announcement: str | None,
) -> _Measured:
    """Return the result of `measure`, from the cache if nothing that it rests on has changed.

    Args:
        announcement: What to tell the user if it has to be measured.
    """
    cached = await asyncio.to_thread(_cache_file, plan, check, engine)
    with suppress(OSError, ValidationError):
        return shape.model_validate_json(cached.read_bytes())
    if announcement:
        log.info("tests_measured", message=announcement, task=plan.task.id)
    measured = await measure()
    partial = cached.with_name(secrets.token_hex())
    partial.write_text(measured.model_dump_json(), encoding="utf-8")
    partial.replace(cached)
    return measured


def _cache_file(plan: ScoringPlan, check: Check, engine: Engine) -> Path:
    task, start, reference = plan.task, plan.snapshot(), plan.inputs.reference
    inputs = [
        _rules_digest(),
        engine.image_id or sys.prefix,
        task.sandbox.model_dump(),
        start.archive.name if start else None,
        reference.digest if reference else None,
        _verifier_inputs(task.evaluation.verifier),
        task.project_folder,
        task.evaluation.setup,
        [
            [
                c.criterion.command,
                c.criterion.report,
                c.criterion.timeout_seconds,
                c.contents_digest,
            ]
            for c in plan.checks[: plan.checks.index(check) + 1]
        ],
    ]
    return folders.cache("counted-tests") / f"{digest(inputs)}.json"


def _verifier_inputs(verifier: Verifier | None) -> list[object]:
    if not verifier:
        return []
    solution = collect(verifier.solution, PurePosixPath()) if verifier.solution else {}
    return [verifier.env, digest_files(solution)]


@cache
def _rules_digest() -> str:
    """Return a digest of the code that names and sorts tests, which another release may change."""
    rules = [Path(__file__).with_name(name) for name in ("checks", "project_tests")]
    return digest([digest_files(collect(folder, PurePosixPath())) for folder in rules])
