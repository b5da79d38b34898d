"""A batch: every free check first, then the runs."""

from __future__ import annotations

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.batch.costs import CostEstimates, spent_on
from orchestrator.batch.deciding import UntilDecided
from orchestrator.batch.informative import choose_tasks, runs_that_chose, save_screening
from orchestrator.batch.placement import make_room, place_cells, stored_runs
from orchestrator.batch.plan import plan_cells
from orchestrator.batch.queue import RunQueue, Watcher
from orchestrator.batch.readiness import (
    check_against_stored,
    require_prices,
    require_served_models,
    require_unchanged_since_start,
    run_free_trials,
)
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, WorkflowError
from orchestrator.gateway.gateway import Gateway
from orchestrator.inputs.base_ref import with_base
from orchestrator.inputs.versions import name_versions
from orchestrator.interrupts import run_interruptibly
from orchestrator.run.cell import Cell
from orchestrator.run.lifecycle import ActiveRun, BatchContext
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import Journal, PlannedRun
from orchestrator.store.history import record_batch
from orchestrator.store.prune import Removal, prune
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.units import dollars

__all__ = ["Batch"]

log = get_logger(__name__)


class Batch:
    """Makes the runs that a journal asks for, except those that are stored already."""

    def __init__(
        self,
        benchmark: Benchmark,
        journal: Journal,
        engines: Engines,
        gateway: Gateway,
        results: Results,
        against: str | None = None,
    ) -> None:
        options = journal.order
        chosen = benchmark.narrow(options.workflows, options.tasks, options.version, options.tags)
        self.benchmark = chosen.with_plugins(options.plugins)
        self.journal = journal
        self.results = results
        self.stopped: str | None = None
        """Why the batch did not start all its runs."""
        self.against = against
        """The key of the reference of `--until-decided`. Unless it is given, the batch chooses."""
        self.pruned: list[Removal] = []
        self._file_workflows = [] if options.base else benchmark.workflows
        self._engines = engines
        self._gateway = gateway
        self._spent_before_usd = gateway.budget.spent_usd
        """What earlier batches have used of the same cap."""
        self._cells: dict[tuple[str, str], Cell] = {}
        self._ended: dict[str, Run] = {}

    @property
    def runs(self) -> list[Run]:
        """The runs that have ended, those from before a resume too, in the batch's order."""
        ids = [planned.run_id for planned in self.journal.slots]
        return [self._ended[run_id] for run_id in ids if run_id in self._ended]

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
        require_served_models(self.benchmark, self._gateway.upstream)
        if self.journal.order.max_cost:
            require_prices(self.benchmark)
        with folders.scratch("inputs") as scratch:
            if not (cells := self._plan_cells(scratch)):
                return
            require_unchanged_since_start(cells, self.journal)
            make_room(cells, self.results)
            baselines = self.results.read_all()
            cells = self._worth_running(cells, baselines)
            allow_broken = self.journal.order.allow_broken
            self._keep(replace(cell, allow_all_broken=allow_broken) for cell in cells)
            check_against_stored(cells, baselines)
            self._load_progress(baselines)
            self.results.make_ready()
            if self.benchmark.file:
                self.results.note_benchmark_file(self.benchmark.file)
            if not (self.journal.slots or self.journal.order.until_decided):
                self._plan_runs(self._wanted_runs(baselines))
                if not self.journal.slots:
                    return
            with self.journal.held(self.results):
                run_interruptibly(self._run(CostEstimates(baselines), watcher))

    def _keep(self, cells: Iterable[Cell]) -> None:
        self._cells = {(cell.workflow.key, cell.task.id): cell for cell in cells}

    def _worth_running(self, cells: list[Cell], baselines: Mapping[str, Baseline]) -> list[Cell]:
        """Narrow the batch to the tasks that `--informative` chooses, or chose before a resume."""
        journal = self.journal
        if journal.order.informative and not journal.slots:
            journal.screening = choose_tasks(self.benchmark, baselines, cells)
        if not journal.screening:
            return cells
        self.benchmark = self.benchmark.narrow(tasks=journal.screening.tasks)
        return [cell for cell in cells if cell.task.id in journal.screening.tasks]

    def _plan_cells(self, scratch: Path) -> list[Cell]:
        """Give each workflow the version that its runs are stored under, and return the cells."""
        options, places = self.journal.order, self.results.places
        if options.base and options.base_commit:
            self.benchmark = with_base(
                self.benchmark, options.base, options.base_commit, places, scratch
            )
        else:
            self.benchmark = name_versions(self.benchmark, places, scratch)
        if not self.benchmark.workflows:
            return []
        try:
            planned = plan_cells(self.benchmark, self._engines, self.results, scratch)
        except OSError as error:
            raise ConfigError(f"The benchmark's files could not be copied: {error}") from error
        cells = place_cells(planned, self.results.read_all(), self.journal)
        keys = {old.workflow.key: new.workflow.key for old, new in zip(planned, cells, strict=True)}
        workflows = [each.stored_as(keys[each.key]) for each in self.benchmark.workflows]
        self.benchmark = replace(self.benchmark, workflows=workflows)
        return cells

    def _wanted_runs(self, baselines: Mapping[str, Baseline]) -> list[tuple[str, str]]:
        """Return the key and the task of each run to make. With `--base`, stored runs count."""
        runs, stored = self.journal.order.runs, Counter[tuple[str, str]]()
        if self.benchmark.base:
            choice = self.journal.screening
            screened = set(choice.run_ids) if choice else runs_that_chose(self.benchmark, baselines)
            for pair, cell in self._cells.items():
                stored[pair] = min(runs, len(stored_runs(cell, baselines, self.results) - screened))
        if reused := stored.total():
            message = f"{reused} of the {runs * len(self._cells)} run(s) are stored already."
            log.info("stored_runs_reused", message=message)
        # Interleaved, so that a slow hour or an early stop hits all workflows alike.
        return [pair for repeat in range(runs) for pair in self._cells if stored[pair] <= repeat]

    def _base_reference(self) -> str | None:
        """Return the key that `--until-decided` compares with under `--base`."""
        pairs = self.benchmark.base_pairs()
        if len(pairs) > 1:
            names = ", ".join(present.name for present, _ in pairs)
            raise ConfigError(f"{names} have changed. With --until-decided, choose one --workflow.")
        return pairs[0][1].key if pairs else None

    def _load_progress(self, baselines: Mapping[str, Baseline]) -> None:
        """Count the runs that this batch completed before a resume, and the money that it spent."""
        stored = {run.run_id: run for baseline in baselines.values() for run in baseline.runs}
        budget = self._gateway.budget
        budget.limit_usd = self.journal.order.max_cost
        for planned in self.journal.slots:
            run = stored.get(planned.run_id)
            if run and run.status == "completed":
                self._ended[planned.run_id] = run
            budget.spent_usd += spent_on(self.results.run_folder(planned.run_id))

    async def _run(self, estimates: CostEstimates, watcher: Watcher) -> None:
        options, cells = self.journal.order, list(self._cells.values())
        queue = RunQueue(self._gateway, options.jobs, estimates, watcher, self._ended)
        log.debug("batch_started", batch_id=self.journal.id, cells=len(cells), jobs=options.jobs)
        try:
            rounds = None
            if options.until_decided:
                rounds = UntilDecided(
                    self.benchmark,
                    self.results,
                    options.runs,
                    against=self.against or self._base_reference(),
                    cells=cells,
                    file_workflows=self._file_workflows,
                    question=options.question,
                    screening=self.journal.screening,
                )
                self.against = rounds.against
                upcoming = [cells[n % len(cells)] for n in range(rounds.most_runs())]
            else:
                upcoming = [cell for cell, _ in self._remaining()]
            watcher.planned(estimates.forecast(upcoming, options.max_cost, at_most=bool(rounds)))
            self._keep(await run_free_trials(cells, self._gateway, options.jobs))
            await self._run_rounds(queue, rounds)
        finally:
            self.stopped = queue.stop_reason
            await self._gateway.close()
            await self._record_history()
            log.debug("batch_ended", missing=self.missing, stopped=self.stopped)
        if not self.missing:
            self._finish()

    async def _run_rounds(self, queue: RunQueue, rounds: UntilDecided | None) -> None:
        """Execute the planned runs and, under `--until-decided`, each further round."""
        journal, retries = self.journal, self.journal.order.retries
        context = BatchContext(
            journal.id, self.benchmark.developer, self._gateway, self.results, retries
        )
        if journal.screening:
            save_screening(journal.screening, self.benchmark, self.results)
        while True:
            if rounds and not self._remaining():
                self._plan_runs(rounds.next_round())
            if not (remaining := self._remaining()):
                return
            journal.save(self.results)
            log.debug("round_started", runs=len(remaining))
            await queue.execute(ActiveRun(context, cell, planned) for cell, planned in remaining)
            if self.missing:  # A comparison is looked at only when all its runs are in.
                return
            if rounds:
                self._say_what_is_known(rounds)

    def _say_what_is_known(self, rounds: UntilDecided) -> None:
        earlier = self._spent_before_usd
        spent = dollars(self._gateway.budget.spent_usd - earlier)
        before = f", and {dollars(earlier)} on earlier ones" if earlier else ""
        lines = [*rounds.known_so_far(), f"Spent so far: {spent} on {len(self.runs)} runs{before}."]
        log.info("look_taken", message="\n".join(lines))

    def _plan_runs(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Add a run to the journal for each pair of a baseline key and a task id."""
        repeats = Counter((planned.key, planned.task) for planned in self.journal.slots)
        for key, task in pairs:
            repeats[key, task] += 1
            run_id = f"{key}-{secrets.token_hex(6)}"
            self.journal.slots.append(
                PlannedRun(run_id=run_id, key=key, task=task, repeat=repeats[key, task])
            )
            self.journal.work[f"{key} {task}"] = self._cells[key, task].fingerprint

    def _remaining(self) -> list[tuple[Cell, PlannedRun]]:
        """Return the planned runs that are not completed yet."""
        completed = {run.run_id for run in self.runs if run.status == "completed"}
        return [
            (self._cells[planned.key, planned.task], planned)
            for planned in self.journal.slots
            if planned.run_id not in completed
        ]

    async def _record_history(self) -> None:
        if runs := self.runs:
            keys = {planned.run_id: planned.key for planned in self.journal.slots}
            await asyncio.to_thread(record_batch, self.results, self.journal.id, runs, keys)

    def _finish(self) -> None:
        self.journal.close(self.results)
        if limit := self.journal.order.baseline_limit:
            keys = {planned.key for planned in self.journal.slots}
            self.pruned = prune(self.results, limit, keys=keys)
