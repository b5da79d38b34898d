"""Verifying a candidate in containers, with the very measurement that `bench run` needs later."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.base import Engine
from orchestrator.engines.choice import Engines
from orchestrator.errors import BuildError, ConfigError, RepositoryError
from orchestrator.inputs.resolve import resolve_tasks
from orchestrator.interrupts import uncancellable
from orchestrator.mining.reasons import Reason, Rejection
from orchestrator.scoring.calibration import NothingToFixError, calibrate
from orchestrator.scoring.plan import ScoringPlan, plan_all_scoring
from orchestrator.store.results import Results

__all__ = ["Verifier"]

_Result = TypeVar("_Result")


class Verifier:
    """Verifies candidates. Test results are cached. A failed install is not, as it may pass."""

    def __init__(self, engines: Engines) -> None:
        self._engines = engines
        self._builds: dict[str, asyncio.Future[Engine]] = {}

    async def verify(self, benchmark: Benchmark) -> Rejection | None:
        """Return why the first task of a benchmark is no good, or None if it is."""
        task = benchmark.tasks[0]
        assert task.commit
        with folders.scratch("inputs") as scratch:
            try:
                planning = asyncio.to_thread(_plan, replace(benchmark, tasks=[task]), scratch)
                plan = await uncancellable(planning)
                engine = await self._engine(plan)
            except (RepositoryError, ConfigError) as error:
                return Rejection(task.commit, Reason.NO_CHECKOUT, str(error))
            except BuildError as error:
                return Rejection(task.commit, Reason.INSTALL_FAILS, str(error))
            return await _run_tests(task.commit, plan, engine)

    async def _engine(self, plan: ScoringPlan) -> Engine:
        key = f"{plan.task.sandbox!r} {plan.inputs.setup_checkout()}"
        if key not in self._builds:
            self._builds[key] = _in_background(lambda: plan.engine(self._engines))
        return await self._builds[key]


def _plan(benchmark: Benchmark, scratch: Path) -> ScoringPlan:
    results = Results(Path("results"), benchmark.name, scripted=False)
    (plan,) = plan_all_scoring(resolve_tasks(benchmark), results, scratch)
    plan.snapshot()
    plan.inputs.setup_checkout()
    return plan


async def _run_tests(commit: str, plan: ScoringPlan, engine: Engine) -> Rejection | None:
    task, stored = plan.task, TypeAdapter(Rejection)
    inputs = [commit, task.project_folder, engine.image_id, task.sandbox.model_dump()]
    cached = folders.cache("rejected-commits") / f"{digest([inputs, plan.fingerprint])}.json"
    with suppress(OSError, ValidationError):
        return stored.validate_json(cached.read_bytes())
    try:
        await calibrate(plan, engine, quiet=True)
    except ConfigError as error:
        ran = isinstance(error, NothingToFixError)
        reason = Reason.NOTHING_TO_FIX if ran else Reason.TESTS_DO_NOT_RUN
        rejection = Rejection(commit, reason, str(error))
        cached.write_bytes(stored.dump_json(rejection))
        return rejection
    return None


def _in_background(step: Callable[[], _Result]) -> asyncio.Future[_Result]:
    """Start a step that Ctrl-C does not wait for. A build takes minutes, and leaves no box."""
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(step())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
