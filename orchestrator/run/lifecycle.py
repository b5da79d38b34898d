"""The life of one run: recover, work, score, clean up, store. Start at `ActiveRun.execute`."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from structlog import get_logger
from structlog.contextvars import bind_contextvars, bound_contextvars

from orchestrator.bundles import digest
from orchestrator.config.schema import DeveloperSettings
from orchestrator.errors import (
    STOPS_THE_BATCH,
    EngineError,
    StorageError,
)
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.interrupts import uncancellable
from orchestrator.run.cell import Cell
from orchestrator.run.outputs import discard_snapshot, rescue_outputs
from orchestrator.run.session import Session
from orchestrator.run.tally import with_ledger_totals
from orchestrator.run.termination import KILLED, Termination, termination_of_discarded
from orchestrator.scoring.score import score_run
from orchestrator.store.attempts import archive_attempt, read_run
from orchestrator.store.batches import PlannedRun
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.storing import store_run
from orchestrator.store.unfetched import forget_run, remember_run
from sandbox.link import LinkError

__all__ = ["ActiveRun", "BatchContext"]

MAX_DETAIL_CHARACTERS = 4000

_STOPS_THE_BATCH = (asyncio.CancelledError, *STOPS_THE_BATCH)

log = get_logger(__name__)


@dataclass(frozen=True)
class BatchContext:
    """The things that all runs of a batch share."""

    batch_id: str
    developer: DeveloperSettings
    gateway: Gateway
    results: Results
    retries: int


class ActiveRun:
    """Carries out one run, or after a resume the part of it that is left."""

    def __init__(self, batch: BatchContext, cell: Cell, planned: PlannedRun) -> None:
        self.cell = cell
        self.repeat = planned.repeat
        self.session: Session | None = None
        self.termination: Termination | None = None
        """How the newest attempt ended, if this process made one."""
        self._batch = batch
        self._folder = batch.results.run_folder(planned.run_id)
        name = cell.workflow.variant_of or cell.workflow.name
        self._caller = Caller(name, cell.task.id, planned.repeat)
        self.record = read_run(self._folder) or self._new_record(planned.run_id)
        if self.record.status == "running":
            # bench was killed, so the ledger is newer than the record.
            ledger = Ledger.read(self._folder.ledger)
            self.record.metrics = with_ledger_totals(self.record.metrics, ledger)

    async def execute(self) -> None:
        """Take the run as far as it can go, and store it however that ends."""
        resumed = self.record.status != "pending"
        attempt = len(self.record.attempts) + 1
        with bound_contextvars(run_id=self.record.run_id, attempt=attempt, phase="starting"):
            log.debug("run_started", task=self.cell.task.id, repeat=self.repeat, resumed=resumed)
            try:
                if resumed and not self.has_work and not await self._recover_box():
                    return
                if not self.has_work:
                    await self._work_with_retries()
                if self.has_work and self.record.status != "completed":
                    await self._score_with_retries()
                # Work that is paid for and not yet scored keeps its box, for a resume.
                if self.record.status == "completed" or not self.record.worker_finished:
                    await self._clean_up(resumed=resumed)
            finally:
                await self._store()

    @property
    def has_work(self) -> bool:
        """Whether the Worker has finished, and its work is in the run's folder."""
        return self.record.worker_finished and self._folder.has_work

    @property
    def stage(self) -> str:
        """The word that a progress display shows for the run."""
        if self.has_work:
            return "scoring"
        return (self.session and self.session.phase) or "starting"

    async def _recover_box(self) -> bool:
        """Fetch any finished work from a box that was left behind, and remove that box.

        Returns False if the engine failed, so that the box may still hold paid work.
        """
        try:
            async with self.cell.engine.reopen(self.record.run_id) as box:
                log.debug("box_reopened", found=box is not None)
                if box and self.record.worker_finished:
                    await rescue_outputs(box, self.cell, self._folder)
        except EngineError as error:
            log.debug("recovery_failed", exc_info=True)
            if self.has_work:  # Only the removal failed.
                return True
            log.warning(
                "run_left_for_resume",
                message=f"{self.record.run_id} is left for --resume, as its box may hold work."
                f" To give that up, run `bench clean --force` first. {error}",
            )
            return False
        return True

    async def _work_with_retries(self) -> None:
        if self.record.worker_finished:
            message = f"The finished work of {self.record.run_id} is gone, so it is redone."
            log.warning("work_lost", message=message)
        for retries_used in range(self._batch.retries + 1):
            # A box that the last attempt could not remove would later be taken for this one's.
            if retries_used and not await self._recover_box():
                return
            termination = self.termination = await self._attempt()
            if not termination.retryable:
                return
            if not await self._wait_to_retry(retries_used, termination.detail):
                return

    async def _attempt(self) -> Termination:
        """Run the Worker once, and save how that ended."""
        session = await self._begin_attempt()
        seen = session.observed
        try:
            await session.run(self._save_termination)
        except (Exception, asyncio.CancelledError) as error:
            log.debug("attempt_raised", exc_info=True)
            seen.error = error
            unfetched = self.record.worker_finished and not self.has_work
            if unfetched and not isinstance(error, _STOPS_THE_BATCH):
                seen.work_lost = await self._recover_box() and not self.has_work
        termination = session.termination()
        self._save_termination(termination)
        if isinstance(seen.error, StorageError) and termination.scored:
            advice = "Mend that, and --resume fetches the work."
            raise StorageError(f"{seen.error} {advice}") from seen.error
        if isinstance(seen.error, _STOPS_THE_BATCH):
            raise seen.error
        return termination

    async def _begin_attempt(self) -> Session:
        """Move any earlier attempt out of the way, and mark the run as running."""
        if self.record.status != "pending":
            await discard_snapshot(self.cell, self._folder)
            ended = termination_of_discarded(self.record)
            attempts = archive_attempt(self.record, self._folder, ended.reason, ended.detail)
            self.record = self._new_record(self.record.run_id)
            self.record.attempts = attempts
        bind_contextvars(attempt=len(self.record.attempts) + 1, phase="working")
        log.debug("attempt_started", workflow=self.cell.workflow.key, image=self.record.image)
        batch = self._batch
        self.record.status = "running"
        batch.results.save(self.record)
        self.session = Session(
            self.cell, batch.developer, self._folder, batch.gateway, self._caller
        )
        return self.session

    def _save_termination(self, termination: Termination) -> None:
        """Write down how the Worker ended, so that no later failure has it paid for again."""
        assert self.session
        record = self.record
        record.termination_reason = termination.reason
        record.outcome = termination.outcome
        record.detail = termination.detail[:MAX_DETAIL_CHARACTERS] or None
        record.ended_at = datetime.now(UTC)
        record.metrics = self.session.metrics()
        record.duration_seconds = (record.metrics.total_runtime_ms or 0) / 1000
        record.notes = [*self.session.notes(termination), *self.cell.engine.notes]
        record.refused_hosts = sorted(self.session.egress.refused)
        record.broken_parts = list(self.session.parts.broken)
        record.loaded_parts = self.session.parts.loaded
        record.failed_hooks = dict(self.session.parts.failed_hooks)
        log.debug("termination_decided", reason=termination.reason, retryable=termination.retryable)
        self._batch.results.save(record)
        if termination.scored:
            remember_run(self._folder)

    async def _score_with_retries(self) -> None:
        """Score the work. A failure is recorded in the scoring, and retried if a box caused it."""
        cell, gateway = self.cell, self._batch.gateway
        bind_contextvars(phase="scoring")
        for retries_used in range(self._batch.retries + 1):
            log.debug("scoring_started", retries_used=retries_used)
            try:
                await score_run(
                    self.record, cell.scoring_plan, self._folder, cell.engine, gateway, self._caller
                )
                return
            except Exception as error:
                log.debug("scoring_failed", exc_info=True)
                if isinstance(error, _STOPS_THE_BATCH):
                    raise
                box_failed = isinstance(error, EngineError | LinkError)
                if not (box_failed and await self._wait_to_retry(retries_used, str(error))):
                    return

    async def _wait_to_retry(self, retries_used: int, problem: str) -> bool:
        """Back off and return True, or return False at once if no retry is allowed."""
        gateway = self._batch.gateway
        batch_is_stopping = gateway.retry_policy.abandoned_rate_limit or gateway.budget.exhausted
        if retries_used == self._batch.retries or batch_is_stopping:
            return False
        message = f"Trying {self.record.run_id} again, after: {problem[:300]}"
        log.warning("retrying", message=message, retries_used=retries_used)
        await asyncio.sleep(2**retries_used - 1)
        return True

    async def _clean_up(self, *, resumed: bool) -> None:
        bind_contextvars(phase="cleaning")
        forget_run(self._folder)
        try:
            await discard_snapshot(self.cell, self._folder)
            if resumed:
                async with self.cell.engine.reopen(self.record.run_id):
                    pass  # Leaving this block removes what the earlier process left.
        except EngineError as error:
            message = f"Something is left for `bench clean`. {error}"
            log.warning("clean_up_failed", message=message)

    async def _store(self) -> None:
        bind_contextvars(phase="storing")
        record, workflow = self.record, self.cell.workflow
        if record.status != "completed":
            record.status = "failed"
            record.termination_reason = record.termination_reason or KILLED.reason
        fingerprints = [self.cell.fingerprint, self.cell.scoring_plan.fingerprint]
        results = self._batch.results
        await uncancellable(
            asyncio.to_thread(store_run, results, workflow.key, record, fingerprints, workflow)
        )

    def _new_record(self, run_id: str) -> Run:
        cell = self.cell
        return Run(
            run_id=run_id,
            workflow_name=cell.workflow.name,
            workflow_type=cell.workflow.type,
            timestamp=datetime.now(UTC),
            evaluation_id=self._batch.batch_id,
            task=cell.task.id,
            status="pending",
            outcome="failure",
            kind=cell.engine.kind,
            image=cell.engine.image,
            image_id=cell.engine.image_id,
            provider=self._batch.gateway.upstream.provider,
            endpoint=self._batch.gateway.upstream.host,
            work_fingerprint=digest(cell.fingerprint),
        )
