"""A batch: every free check first, then the runs."""

from __future__ import annotations

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from structlog import get_logger

from orchestrator import folders
from orchestrator.batch.costs import Costs, spent_on
from orchestrator.batch.deciding import UntilDecided
from orchestrator.batch.plan import plan_cells
from orchestrator.batch.queue import Queue, Watcher
from orchestrator.batch.readiness import hold_against_stored, require_prices, try_everything
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, WorkflowError
from orchestrator.gateway.gateway import Gateway
from orchestrator.interrupts import run_interruptibly
from orchestrator.run.cell import Cell
from orchestrator.run.lifecycle import BatchContext
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import Journal, PlannedRun
from orchestrator.store.history import record_batch
from orchestrator.store.prune import Removal, prune
from orchestrator.store.records import Run
from orchestrator.store.results import Results

__all__ = ["Batch"]

log = get_logger(__name__)


class Batch:
    """The runs that a journal asks for, less those that it already has."""

    def __init__(
        self,
        benchmark: Benchmark,
        journal: Journal,
        engines: Engines,
        gateway: Gateway,
        results: Results,
    ) -> None:
        order = journal.order
        chosen = benchmark.narrow(order.workflows, order.tasks, order.version, order.tags)
        self.benchmark = chosen.with_plugins(order.plugins)
        self.journal = journal
        self.results = results
        self.stopped: str | None = None
        """Why the batch did not start all its runs."""
        self.against: str | None = None
        """The reference that `--until-decided` went by."""
        self.pruned: list[Removal] = []
        self._engines = engines
        self._gateway = gateway
        self._cells: dict[tuple[str, str], Cell] = {}
        self._done: dict[str, Run] = {}

    @property
    def runs(self) -> list[Run]:
        """The runs that have ended, those from before a resume too, in the batch's order."""
        return [self._done[s.run_id] for s in self.journal.slots if s.run_id in self._done]

    @property
    def missing(self) -> int:
        """How many runs could not be made or scored."""
        return len(self.journal.slots) - sum(run.status == "completed" for run in self.runs)

    def run(self, watcher: Watcher) -> None:
        """Make and store the runs.

        Raises:
            BenchError: If the batch cannot start, or if going on would waste money: the credential
                or the judge's model was refused, or results cannot be stored.
        """
        if self.benchmark.unsupported:
            raise WorkflowError("\n".join(self.benchmark.unsupported))
        if self.journal.order.max_cost:
            require_prices(self.benchmark)
        with folders.scratch("inputs") as scratch:
            try:
                cells = plan_cells(self.benchmark, self._engines, self.results, scratch)
            except OSError as error:
                raise ConfigError(f"The benchmark's files could not be copied: {error}") from error
            self._cells = {(cell.workflow.key, cell.task.id): cell for cell in cells}
            costs = self._take_stock(self.results.read_all())
            self.results.make_ready()
            with self.journal.held(self.results):
                run_interruptibly(self._run(costs, watcher))

    def _take_stock(self, baselines: Mapping[str, Baseline]) -> Costs:
        """See that new runs fit with those stored, and count what this batch has had already."""
        hold_against_stored(list(self._cells.values()), baselines, self.journal)
        stored = {run.run_id: run for baseline in baselines.values() for run in baseline.runs}
        budget = self._gateway.budget
        budget.limit_usd = self.journal.order.max_cost
        for slot in self.journal.slots:
            run = stored.get(slot.run_id)
            if run and run.status == "completed":
                self._done[slot.run_id] = run
            budget.spent_usd += spent_on(self.results.run_folder(slot.run_id))
        return Costs(baselines)

    async def _run(self, costs: Costs, watcher: Watcher) -> None:
        journal, order = self.journal, self.journal.order
        shared = BatchContext(
            journal.id, self.benchmark.developer, self._gateway, self.results, order.retries
        )
        queue = Queue(shared, order.jobs, costs, watcher, self._done)
        cells, rule = list(self._cells.values()), None
        try:
            if order.until_decided:
                rule = UntilDecided(self.benchmark, self.results, order.runs, cells=cells)
                self.against = rule.against
                ahead = [cells[n % len(cells)] for n in range(rule.most_runs())]
            else:
                # Interleaved, so that a slow hour or an early stop hits all workflows alike.
                self._want([] if journal.slots else list(self._cells) * order.runs)
                ahead = [cell for cell, _ in self._open()]
            watcher.planned(costs.forecast(ahead, order.max_cost, at_most=bool(rule)))
            await try_everything(cells, self._gateway.upstream.credential, order.jobs)
            await self._make_rounds(queue, rule)
        finally:
            self.stopped = queue.stopped
            await self._gateway.close()
            if runs := self.runs:
                keys = {slot.run_id: slot.key for slot in journal.slots}
                await asyncio.to_thread(record_batch, self.results, journal.id, runs, keys)
        if not self.missing:
            journal.close(self.results)
            if order.baseline_limit:
                own = {slot.key for slot in journal.slots}
                self.pruned = prune(self.results, order.baseline_limit, keys=own)

    async def _make_rounds(self, queue: Queue, rule: UntilDecided | None) -> None:
        # A look is taken only when every run that it waits for is in.
        while wanted := self._open() or (rule and self._want(rule.next_round())):
            self.journal.save(self.results)
            await queue.make(wanted)
            if self.missing:
                return

    def _want(self, pairs: Iterable[tuple[str, str]]) -> Sequence[tuple[Cell, PlannedRun]]:
        repeats = Counter((slot.key, slot.task) for slot in self.journal.slots)
        for key, task in pairs:
            repeats[key, task] += 1
            run_id = f"{key}-{secrets.token_hex(6)}"
            self.journal.slots.append(
                PlannedRun(run_id=run_id, key=key, task=task, repeat=repeats[key, task])
            )
            self.journal.work[f"{key} {task}"] = self._cells[key, task].fingerprint
        return self._open()

    def _open(self) -> list[tuple[Cell, PlannedRun]]:
        done = {run.run_id for run in self.runs if run.status == "completed"}
        return [(self._cells[s.key, s.task], s) for s in self.journal.slots if s.run_id not in done]
