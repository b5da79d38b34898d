"""Taking runs a few at a time, for as long as going on does not waste money."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence

from structlog import get_logger

from orchestrator.batch.costs import Costs, Forecast
from orchestrator.errors import BenchError
from orchestrator.run.cell import Cell
from orchestrator.run.lifecycle import BatchContext, Job
from orchestrator.store.batches import PlannedRun
from orchestrator.store.records import Run

__all__ = ["Queue", "Watcher"]

MAX_FAILURES_IN_A_ROW = 3

log = get_logger(__name__)


class Watcher:
    """Told what a batch is about to do, and of each run's start and end. This one keeps quiet."""

    def planned(self, forecast: Forecast) -> None: ...

    def started(self, job: Job) -> None: ...

    def ended(self, job: Job) -> None: ...


class Queue:
    """Makes runs, `jobs` at a time, and puts each into `done` however it ends."""

    def __init__(
        self, shared: BatchContext, jobs: int, costs: Costs, watcher: Watcher, done: dict[str, Run]
    ) -> None:
        self._done = done
        self.stopped: str | None = None
        """Why no more runs are started."""
        self._shared = shared
        self._jobs = jobs
        self._costs = costs
        self._watcher = watcher
        self._active: list[Job] = []
        self._changed = asyncio.Condition()
        self._doomed: list[Cell] = []
        self._failures = 0

    async def make(self, wanted: Sequence[tuple[Cell, PlannedRun]]) -> None:
        """Make the runs in this order.

        Raises:
            BenchError: If the credential or the judge's model is refused, or the disk fails.
        """
        queue = iter(wanted)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self._jobs, len(wanted))):
                    group.create_task(self._take(queue))
        except* BenchError as errors:
            raise errors.exceptions[0] from None

    async def _take(self, queue: Iterator[tuple[Cell, PlannedRun]]) -> None:
        for cell, slot in queue:
            if cell in self._doomed:
                continue
            job = Job(self._shared, cell, slot)
            async with self._changed:
                while self._active and not self._affords(job):
                    await self._changed.wait()
                if not self.stopped and not self._affords(job):
                    limit = self._shared.gateway.budget.limit_usd
                    self.stopped = f"Another run would pass the --max-cost of ${limit:g}."
                if self.stopped:
                    return
                self._active.append(job)
            self._watcher.started(job)
            try:
                await job.make()
            finally:
                self._active.remove(job)
                self._done[slot.run_id] = job.run
                self._watcher.ended(job)
            self._learn(job)
            async with self._changed:
                self._changed.notify_all()

    def _affords(self, job: Job) -> bool:
        """Tell whether the runs in flight and this one are likely to end within the cap.

        A run that the cap cuts short is paid for and has no score, so it is better not begun.
        """
        budget = self._shared.gateway.budget
        if budget.limit_usd is None:
            return True

        def still_to_pay(each: Job) -> float:
            if each.has_work and not each.session:  # From before: it needs only a score.
                return 0
            expected = self._costs.expected(each.cell)
            if expected is None and self._active:  # Until one has ended, allow for the worst.
                expected = each.cell.workflow.settings.max_budget_usd or budget.limit_usd
            paid = each.session.ledger.known_cost_usd if each.session else 0
            return max(0, (expected or 0) - paid)

        promised = sum(map(still_to_pay, [*self._active, job]))
        return not budget.exhausted and budget.spent_usd + promised <= budget.limit_usd

    def _learn(self, job: Job) -> None:
        run, gave_up = job.run, self._shared.gateway.retry_policy.gave_up
        self._costs.learn(job.cell.workflow.key, run)
        unfetched = run.worker_finished and not job.has_work
        failed = unfetched or run.termination_reason == "infrastructure"
        self._failures = self._failures + 1 if failed else 0
        if job.would_recur:
            self._doomed.append(job.cell)
            log.warning("Its repeats would pay for the same error, so they are skipped.")
        if run.status != "completed" and gave_up:
            self.stopped = f"A rate limit did not pass within --patience. {gave_up.text}"
        elif self._failures >= MAX_FAILURES_IN_A_ROW:
            self.stopped = f"{self._failures} runs in a row failed through no fault of theirs."
