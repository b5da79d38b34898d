"""A batch: every free check first, then the runs, a few at a time."""

from __future__ import annotations

import asyncio
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from structlog import get_logger

from orchestrator.batch.plan import Cell, plan_cells
from orchestrator.batch.run import Job, Shared
from orchestrator.config.benchmark import Benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import BenchError, ConfigError, WorkflowError
from orchestrator.gateway.gateway import Gateway
from orchestrator.interrupts import run_interruptibly
from orchestrator.store.baseline import Baseline
from orchestrator.store.fields import changed_fields
from orchestrator.store.results import Results, require_same_work

__all__ = ["Batch", "Watcher"]

log = get_logger(__name__)


class Watcher(Protocol):
    """Told of each run's start and end."""

    def started(self, job: Job) -> None: ...

    def ended(self, job: Job) -> None: ...


@dataclass(frozen=True)
class Batch:
    benchmark: Benchmark
    engines: Engines
    gateway: Gateway
    results: Results
    runs: int
    jobs: int

    @property
    def size(self) -> int:
        return self.runs * len(self.benchmark.tasks) * len(self.benchmark.workflows)

    def run(self, watcher: Watcher) -> None:
        """Make and store the runs.

        Raises:
            BenchError: If the batch cannot start, or if going on would waste money: the credential
                or the judge's model was refused, or results cannot be stored.
        """
        if self.benchmark.unsupported:
            raise WorkflowError("\n".join(self.benchmark.unsupported))
        with tempfile.TemporaryDirectory(prefix="bench-inputs-") as scratch:
            try:
                cells = plan_cells(self.benchmark, self.engines, self.results, Path(scratch))
            except OSError as error:
                raise ConfigError(f"The benchmark's files could not be copied: {error}") from error
            _hold_against_stored(cells, self.results.read_all())
            self.results.make_ready()
            run_interruptibly(self._run(cells, watcher))

    async def _run(self, cells: Sequence[Cell], watcher: Watcher) -> None:
        shared = Shared(
            batch_id=f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(2)}",
            benchmark=self.benchmark,
            gateway=self.gateway,
            results=self.results,
        )
        # Interleaved, so that a slow hour at the service or an early stop hits all workflows alike.
        queue = ((cell, repeat) for repeat in range(1, self.runs + 1) for cell in cells)
        doomed: list[Cell] = []

        async def take_jobs() -> None:
            for cell, repeat in queue:
                if cell in doomed:
                    continue
                job = Job(shared, cell, repeat)
                watcher.started(job)
                try:
                    await job.make()
                finally:
                    watcher.ended(job)
                if job.run.termination_reason == "setup_error" and job.run.metrics.total_tokens:
                    doomed.append(cell)
                    log.warning("Its repeats would pay for the same error, so they are skipped.")

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self.jobs, self.size)):
                    group.create_task(take_jobs())
        except* BenchError as errors:
            raise errors.exceptions[0] from None
        finally:
            await self.gateway.close()


def _hold_against_stored(cells: Sequence[Cell], baselines: Mapping[str, Baseline]) -> None:
    """Refuse work that has changed, and warn of scoring that has."""
    for cell in cells:
        if baseline := baselines.get(cell.workflow.key):
            require_same_work(cell.workflow.key, baseline, cell.task.id, cell.fingerprint)
    schemes = {cell.task.id: cell.scheme.fingerprint for cell in cells}
    for key, baseline in baselines.items():
        fields: set[str] = set()
        for task, runs in baseline.scored_alike().items():
            stored = baseline.fingerprints.get(runs[0].scoring_fingerprint or "")
            if task in schemes and stored is not None:
                fields.update(changed_fields(stored, schemes[task]))
        if fields:
            log.warning(
                f"The stored runs of {key} will not count with the new ones or against them,"
                f" because this changed since they were scored: {', '.join(sorted(fields))}."
            )
