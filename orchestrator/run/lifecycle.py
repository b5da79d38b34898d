"""The life of one run."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from structlog import get_logger

from orchestrator.bundles import digest
from orchestrator.config.schema import DeveloperSettings
from orchestrator.engines.base import ExportTooLargeError
from orchestrator.errors import ConfigError, CredentialError, EngineError, StorageError, describe
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstream import Caller
from orchestrator.interrupts import to_its_end
from orchestrator.run.cell import Cell
from orchestrator.run.outputs import discard_snapshot, rescue_outputs
from orchestrator.run.session import End, Session
from orchestrator.run.tally import ledger_metrics
from orchestrator.scoring.score import score_run
from orchestrator.store.attempts import read_run, set_aside
from orchestrator.store.batches import PlannedRun
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.run_report import write_report
from sandbox.link import LinkError

__all__ = ["BatchContext", "Job"]

_ENDS_THE_BATCH = (asyncio.CancelledError, ConfigError, CredentialError, StorageError)

log = get_logger(__name__)


@dataclass(frozen=True)
class BatchContext:
    """What the runs of a batch have in common."""

    batch_id: str
    developer: DeveloperSettings
    gateway: Gateway
    results: Results
    retries: int


class Job:
    """Makes one run, or what is left of it. A failure of ours is tried again, and never scored."""

    def __init__(self, shared: BatchContext, cell: Cell, slot: PlannedRun) -> None:
        self.cell = cell
        self.repeat = slot.repeat
        self.session: Session | None = None
        self.would_recur = False
        """Whether it paid for an error that its repeats would meet too."""
        self._shared = shared
        self._folder = shared.results.run_folder(slot.run_id)
        self._caller = Caller(cell.workflow.name, cell.task.id, slot.repeat)
        self.run = read_run(self._folder) or self._fresh(slot.run_id)
        if self.run.status == "running":  # Its ledger went on after its record was last written.
            self.run.metrics = ledger_metrics(self.run.metrics, Ledger.read(self._folder.ledger))

    @property
    def stage(self) -> str:
        if self.has_work:
            return "scoring"
        return (self.session and self.session.phase) or "starting"

    @property
    def has_work(self) -> bool:
        return self.run.worker_finished and self._folder.has_work

    async def make(self) -> None:
        resumed = self.run.status != "pending"
        try:
            if resumed and not self.has_work and not await self._pick_up():
                return
            if not self.has_work:
                if self.run.worker_finished:
                    log.warning(f"The finished work of {self.run.run_id} is gone, so it is redone.")
                await self._work_until_it_holds()
            if self.has_work and self.run.status != "completed":
                await self._score()
            if self.run.status == "completed" or not self.run.worker_finished:
                await self._tidy(resumed=resumed)
        finally:
            if self.run.status != "completed":
                self.run.status = "failed"
                self.run.termination_reason = self.run.termination_reason or "cancelled"
            await to_its_end(asyncio.to_thread(self._store))

    def _fresh(self, run_id: str) -> Run:
        cell = self.cell
        return Run(
            run_id=run_id,
            workflow_name=cell.workflow.name,
            workflow_type=cell.workflow.type,
            timestamp=datetime.now(UTC),
            evaluation_id=self._shared.batch_id,
            task=cell.task.id,
            status="pending",
            outcome="failure",
            kind=cell.engine.kind,
            image=cell.engine.image,
            image_id=cell.engine.image_id,
            work_fingerprint=digest(cell.fingerprint),
        )

    async def _pick_up(self) -> bool:
        """Take over a box that was left, and fetch finished work. False if that may yet succeed."""
        try:
            async with self.cell.engine.reopen(self.run.run_id) as box:
                if box and self.run.worker_finished:
                    await rescue_outputs(box, self.cell, self._folder)
        except EngineError as error:
            if self.has_work:  # Only the removal failed.
                return True
            log.warning(
                f"{self.run.run_id} is left for --resume, as its box may hold work. To give that"
                f" up, run `bench clean` first. {error}"
            )
            return False
        return True

    async def _tidy(self, *, resumed: bool) -> None:
        try:
            await discard_snapshot(self.cell, self._folder)
            if resumed:
                async with self.cell.engine.reopen(self.run.run_id):
                    pass
        except EngineError as error:
            log.warning(f"Something is left for `bench clean`. {error}")

    async def _work_until_it_holds(self) -> None:
        for tries in range(self._shared.retries + 1):
            # A box that the last try could not remove would later pass for this one's.
            if tries and not await self._pick_up():
                return
            end = await self._work()
            lasting = end.reason in ("setup_error", "infrastructure") and not end.retryable
            self.would_recur = lasting and bool(self.run.metrics.total_tokens)
            if not (end.retryable and await self._wait_to_retry(tries, end.detail)):
                return

    async def _wait_to_retry(self, tries: int, problem: str) -> bool:
        gateway = self._shared.gateway
        if (
            tries == self._shared.retries
            or gateway.retry_policy.gave_up
            or gateway.budget.exhausted
        ):
            return False
        log.warning(f"Trying {self.run.run_id} again, after: {problem[:300]}")
        await asyncio.sleep(2**tries - 1)
        return True

    async def _work(self) -> End:
        if self.run.status != "pending":
            await discard_snapshot(self.cell, self._folder)
            attempts = set_aside(self.run, self._folder)
            self.run = self._fresh(self.run.run_id)
            self.run.attempts = attempts
        shared, self.run.status = self._shared, "running"
        shared.results.save(self.run)
        self.session = Session(
            self.cell, shared.developer, self._folder, shared.gateway, self._caller
        )
        try:
            end = await self.session.run(self._end)
        except (Exception, asyncio.CancelledError) as error:
            cancelled = isinstance(error, asyncio.CancelledError)
            end = End(
                "cancelled" if cancelled else "infrastructure",
                describe(error),
                not isinstance(error, ExportTooLargeError),
            )
            if self.run.worker_finished and not await self._is_lost(error):
                end = End(self.run.termination_reason or end.reason, self.run.detail or "")
            self._end(end)
            if isinstance(error, StorageError) and self.run.worker_finished:
                raise StorageError(f"{error} Mend that, and --resume fetches the work.") from error
            if isinstance(error, _ENDS_THE_BATCH):
                raise
        else:
            self._end(end)
        return end

    async def _is_lost(self, error: BaseException) -> bool:
        """Tell whether finished work is gone for good, after one more try at fetching it."""
        if self.has_work or isinstance(error, _ENDS_THE_BATCH):
            return False
        return await self._pick_up() and not self.has_work

    def _end(self, end: End) -> None:
        """Write down how the Worker ended, so that no later failure has it paid for again."""
        assert self.session
        run = self.run
        run.termination_reason, run.detail = end.reason, end.detail[:4000] or None
        run.ended_at, run.metrics = datetime.now(UTC), self.session.metrics()
        run.duration_seconds = (run.metrics.total_runtime_ms or 0) / 1000
        run.notes = [*self.session.notes, *self.cell.engine.notes]
        run.refused_hosts = sorted(self.session.egress.refused)
        scored = run.worker_finished
        run.outcome = "success" if end.reason == "completed" else "partial" if scored else "failure"
        self._shared.results.save(run)

    async def _score(self) -> None:
        cell, gateway = self.cell, self._shared.gateway
        for tries in range(self._shared.retries + 1):
            try:
                await score_run(
                    self.run, cell.scoring_plan, self._folder, cell.engine, gateway, self._caller
                )
                return
            except Exception as error:  # The scoring has recorded it.
                if isinstance(error, _ENDS_THE_BATCH):
                    raise
                box_failed = isinstance(error, EngineError | LinkError)
                if not (box_failed and await self._wait_to_retry(tries, str(error))):
                    return

    def _store(self) -> None:
        fingerprints = [self.cell.fingerprint, self.cell.scoring_plan.fingerprint]
        self._shared.results.save(self.run)
        write_report(self.run, self._folder)
        try:
            by_digest = {digest(each): each for each in fingerprints}
            self._shared.results.merge(self.cell.workflow, self.run, by_digest)
        except StorageError as error:
            raise StorageError(f"{error}\nThe run is kept in {self._folder.path}.") from error
