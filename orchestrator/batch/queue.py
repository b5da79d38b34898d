"""Executing runs a few at a time. `admission` decides which may start."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator

from structlog import get_logger

from orchestrator.batch.admission import RunCost, StopRule, fits_budget
from orchestrator.batch.costs import CostEstimates, Forecast
from orchestrator.errors import BenchError
from orchestrator.gateway.gateway import Gateway
from orchestrator.run.cell import Cell
from orchestrator.run.lifecycle import ActiveRun
from orchestrator.store.records import Run

__all__ = ["RunQueue", "Watcher"]

_OVERRUN_FACTOR = 2
"""A run that has outgrown its estimate is expected to cost as much again."""

log = get_logger(__name__)


class Watcher:
    """Receives a batch's progress. This base class ignores it."""

    def planned(self, forecast: Forecast) -> None: ...

    def started(self, run: ActiveRun) -> None: ...

    def ended(self, run: ActiveRun) -> None: ...


class RunQueue:
    """Executes runs, `jobs` at a time, and puts each record into `ended` however the run ends."""

    def __init__(
        self,
        gateway: Gateway,
        jobs: int,
        estimates: CostEstimates,
        watcher: Watcher,
        ended: dict[str, Run],
    ) -> None:
        self.stop_reason: str | None = None
        """Why no more runs are started."""
        self._gateway = gateway
        self._jobs = jobs
        self._estimates = estimates
        self._watcher = watcher
        self._ended = ended
        self._running: list[ActiveRun] = []
        self._run_ended = asyncio.Condition()
        self._skipped_cells: list[Cell] = []
        self._stop_rule = StopRule()

    async def execute(self, runs: Iterable[ActiveRun]) -> None:
        """Start the runs in this order, and return when all that started have ended.

        Raises:
            BenchError: If the credential or the judge's model is refused, or the disk fails.
        """
        waiting = iter(runs)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._jobs):
                    group.create_task(self._execute_one_by_one(waiting))
        except* BenchError as errors:
            raise errors.exceptions[0] from None

    async def _execute_one_by_one(self, waiting: Iterator[ActiveRun]) -> None:
        for run in waiting:
            if run.cell in self._skipped_cells:
                continue
            if not await self._admit(run):
                log.debug("run_not_started", run_id=run.record.run_id, reason=self.stop_reason)
                return
            self._watcher.started(run)
            try:
                await run.execute()
            finally:
                self._running.remove(run)
                self._ended[run.record.run_id] = run.record
                self._watcher.ended(run)
            self._learn_from(run)
            async with self._run_ended:
                self._run_ended.notify_all()

    async def _admit(self, run: ActiveRun) -> bool:
        """Wait until the budget has room for the run. Returns False if the batch has stopped."""
        async with self._run_ended:
            while self._running and not self._fits_budget(run):
                await self._run_ended.wait()
            if not self.stop_reason and not self._fits_budget(run):
                cap = self._gateway.budget.limit_usd
                self.stop_reason = f"Another run would pass the --max-cost of ${cap:g}."
            if self.stop_reason:
                return False
            self._running.append(run)
            return True

    def _fits_budget(self, run: ActiveRun) -> bool:
        running = [self._cost_of(each) for each in self._running]
        return fits_budget(self._gateway.budget, running, self._cost_of(run))

    def _cost_of(self, run: ActiveRun) -> RunCost:
        if run.has_work and not run.session:  # An earlier process paid for the Worker.
            return RunCost(expected_usd=0)
        paid = run.session.ledger.known_cost_usd if run.session else 0
        # If a guess is too low, the cap cuts short all the runs that it let start together.
        estimate = self._estimates.reliable if self._running else self._estimates.expected
        expected = estimate(run.cell)
        if expected is not None and paid > expected:
            expected = _OVERRUN_FACTOR * paid
        return RunCost(expected, run.cell.workflow.settings.max_budget_usd, paid)

    def _learn_from(self, run: ActiveRun) -> None:
        self._estimates.add(run.cell.workflow.key, run.record)
        if run.termination and run.termination.would_repeat:
            self._skipped_cells.append(run.cell)
            message = "Its repeats would pay for the same error, so they are skipped."
            log.warning("repeats_skipped", message=message, run_id=run.record.run_id)
        rate_limit = self._gateway.retry_policy.abandoned_rate_limit
        reason = self._stop_rule.after(run.record, has_work=run.has_work, rate_limit=rate_limit)
        self.stop_reason = reason or self.stop_reason
        budget = self._gateway.budget
        if budget.limit_usd and budget.why_unknown:
            self.stop_reason = f"{budget.why_unknown}, so --max-cost cannot be held."
