"""Turning a person's work into a stored, scored run."""

from __future__ import annotations

import secrets
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Workflow
from orchestrator.config.schema import Settings
from orchestrator.engines.base import Engine
from orchestrator.errors import STOPS_THE_BATCH, ConfigError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.inputs.fingerprints import task_fields
from orchestrator.scoring.checking_box import open_checking_box
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.score import score_run
from orchestrator.scoring.solutions import Solution
from orchestrator.store.fields import Fingerprint
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.same_work import require_same_work
from orchestrator.store.storing import store_run

__all__ = ["ManualBaseline", "require_applies"]

log = get_logger(__name__)


@dataclass(frozen=True)
class ManualBaseline:
    """The baseline of a workflow that a person drives."""

    results: Results
    name: str
    version: str

    @property
    def key(self) -> str:
        return self._workflow.key

    @property
    def _workflow(self) -> Workflow:
        return Workflow(self.name, "manual", self.version, Settings(), [], [], [], {}, {})

    def runs(self) -> list[Run]:
        stored = self.results.keys()
        return self.results.read(self.key).runs if self.key in stored else []

    def require_compatible(self, plans: list[ScoringPlan]) -> None:
        """Refuse, before a person does any work, a baseline that the runs could not join."""
        if not (runs := self.runs()):
            return
        if any(run.kind != "manual" for run in runs):
            raise ConfigError(f"{self.key} holds runs that are not manual. Use another --workflow.")
        baseline = self.results.read(self.key)
        for plan in plans:
            require_same_work(self.key, baseline, plan.task.id, _work_fingerprint(plan))

    def find_duplicate(self, plan: ScoringPlan, solution: Solution) -> Run | None:
        """Return the stored run with exactly this work, if it was submitted before."""
        wanted = _submission_digest(plan, solution)
        return next((r for r in self.runs() if getattr(r, "submission", None) == wanted), None)

    def new_run(self, plan: ScoringPlan, solution: Solution, batch_id: str) -> Run:
        """Return the record for a submission. Its status is `failed` until it has a score."""
        return Run.model_validate(
            {
                "run_id": f"{self.key}-{secrets.token_hex(6)}",
                "workflow_name": self.name,
                "workflow_type": "manual",
                "timestamp": datetime.now(UTC),
                "evaluation_id": batch_id,
                "task": plan.task.id,
                "status": "failed",
                "outcome": "success",
                "termination_reason": "completed",
                "kind": "manual",
                "work_fingerprint": digest(_work_fingerprint(plan)),
                "submission": _submission_digest(plan, solution),
            }
        )

    async def store_unscored(
        self, run: Run, plan: ScoringPlan, solution: Solution, engine: Engine
    ) -> None:
        """Store the work as a run that is yet to be scored.

        Raises:
            ConfigError: If its patch does not apply.
        """
        folder = self.results.run_folder(run.run_id)
        try:
            self.results.save(run)
            async with open_checking_box(engine, plan.task, run.run_id) as checker:
                await checker.lay(solution)
                await checker.save(folder)
        except BaseException:
            shutil.rmtree(folder.path, ignore_errors=True)
            raise
        self._store(run, plan)

    async def score(self, run: Run, plan: ScoringPlan, engine: Engine, gateway: Gateway) -> None:
        """Score a stored run. A failure is recorded, and raised only if all runs would meet it."""
        repeat = sum(each.task == run.task for each in self.runs())
        caller = Caller(self.name, plan.task.id, repeat)
        try:
            folder = self.results.run_folder(run.run_id)
            with bound_contextvars(run_id=run.run_id, phase="scoring"):
                await score_run(run, plan, folder, engine, gateway, caller)
        except STOPS_THE_BATCH:
            raise
        except Exception:
            log.debug("scoring_failed", run_id=run.run_id, exc_info=True)
        finally:
            self._store(run, plan)
            await gateway.close()

    def _store(self, run: Run, plan: ScoringPlan) -> None:
        fingerprints = [_work_fingerprint(plan), plan.fingerprint]
        store_run(self.results, self.key, run, fingerprints, self._workflow)


async def require_applies(plan: ScoringPlan, solution: Solution, engine: Engine) -> None:
    """Raise a ConfigError if the solution's patch does not apply to the task's repository."""
    async with open_checking_box(engine, plan.task) as checker:
        try:
            await checker.lay(solution)
        except ConfigError as error:
            raise ConfigError(f"Task `{plan.task.id}`: {error}") from error


def _work_fingerprint(plan: ScoringPlan) -> Fingerprint:
    return task_fields(plan.task, plan.snapshot()) | {"kind": "manual"}


def _submission_digest(plan: ScoringPlan, solution: Solution) -> str:
    layers = [layer.name for layer in solution.layers]  # They are named by their contents.
    return digest([plan.task.id, layers, solution.patch])
