"""The life of one run."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator.batch.plan import Cell
from orchestrator.batch.session import End, Session
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError, CredentialError, StorageError, describe
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstream import Caller
from orchestrator.scoring.score import score_run
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.results import Results

__all__ = ["Job", "Shared"]

_ENDS_THE_BATCH = (asyncio.CancelledError, ConfigError, CredentialError, StorageError)


@dataclass(frozen=True)
class Shared:
    """What the runs of a batch have in common."""

    batch_id: str
    benchmark: Benchmark
    gateway: Gateway
    results: Results


class Job:
    """Makes one run. However it ends, it is stored, and a failure of ours is never a score."""

    def __init__(self, shared: Shared, cell: Cell, repeat: int) -> None:
        self.cell = cell
        self.repeat = repeat
        self.run = Run(
            run_id=f"{cell.workflow.key}-{secrets.token_hex(6)}",
            workflow_name=cell.workflow.name,
            timestamp=datetime.now(UTC),
            evaluation_id=shared.batch_id,
            task=cell.task.id,
            status="running",
            outcome="failure",
            kind=cell.engine.kind,
            image=cell.engine.image,
            image_id=cell.engine.image_id,
            work_fingerprint=digest(cell.fingerprint),
        )
        self._shared = shared
        self._folder = shared.results.run_folder(self.run.run_id)
        self._caller = Caller(cell.workflow.name, cell.task.id, repeat)
        self.session = Session(shared.benchmark, cell, self._folder, shared.gateway, self._caller)

    @property
    def stage(self) -> str:
        return "scoring" if self.run.termination_reason else self.session.phase or "starting"

    async def make(self) -> None:
        results = self._shared.results
        results.save(self.run)
        try:
            if await self._work():
                results.save(self.run)  # The paid part is safe now, whatever scoring does.
                await self._score()
        finally:
            if self.run.status == "running":
                self.run.status = "failed"
            await asyncio.shield(asyncio.to_thread(self._store))

    async def _work(self) -> bool:
        """Run the Worker, and return whether there is work to score."""
        try:
            self._end(await self.session.run(self.cell.engine))
        except (Exception, asyncio.CancelledError) as error:
            cancelled = isinstance(error, asyncio.CancelledError)
            self._end(End("cancelled" if cancelled else "infrastructure", describe(error)))
            if isinstance(error, _ENDS_THE_BATCH):
                raise
        return self.run.termination_reason not in UNSCORED_REASONS

    def _end(self, end: End) -> None:
        run = self.run
        run.termination_reason, run.detail = end.reason, end.detail[:4000] or None
        run.metrics = self.session.metrics()
        run.duration_seconds = (run.metrics.total_runtime_ms or 0) / 1000
        if end.reason not in UNSCORED_REASONS:
            run.outcome = "success" if end.reason == "completed" else "partial"

    async def _score(self) -> None:
        cell, gateway = self.cell, self._shared.gateway
        try:
            await score_run(self.run, cell.scheme, self._folder, cell.engine, gateway, self._caller)
        except Exception as error:
            if isinstance(error, _ENDS_THE_BATCH):
                raise

    def _store(self) -> None:
        fingerprints = [self.cell.fingerprint, self.cell.scheme.fingerprint]
        self._shared.results.save(self.run)
        try:
            by_digest = {digest(each): each for each in fingerprints}
            self._shared.results.merge(self.cell.workflow, self.run, by_digest)
        except StorageError as error:
            raise StorageError(f"{error}\nThe run is kept in {self._folder.path}.") from error
