"""Turning a person's work into a stored, scored run."""

from __future__ import annotations

import secrets
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Workflow
from orchestrator.config.schema import Settings
from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError, CredentialError, StorageError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstream import Caller
from orchestrator.inputs.fingerprints import task_fields
from orchestrator.scoring.checking_box import open_checking_box
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.score import score_run
from orchestrator.scoring.solutions import Solution
from orchestrator.store.fields import Fingerprint
from orchestrator.store.records import Run
from orchestrator.store.results import Results, require_same_work
from orchestrator.store.run_report import write_report

__all__ = ["ManualBaseline", "require_applies"]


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

    def require_room(self, plans: list[ScoringPlan]) -> None:
        """Refuse, before a person does any work, a baseline that the runs could not join."""
        if not (runs := self.runs()):
            return
        if any(run.kind != "manual" for run in runs):
            raise ConfigError(f"{self.key} holds runs that are not manual. Use another --workflow.")
        baseline = self.results.read(self.key)
        for plan in plans:
            require_same_work(self.key, baseline, plan.task.id, _fingerprint(plan))

    def holding(self, plan: ScoringPlan, solution: Solution) -> Run | None:
        """Return the run that this very work was submitted as."""
        mark = _mark(plan, solution)
        return next((r for r in self.runs() if getattr(r, "submission", None) == mark), None)

    def new_run(self, plan: ScoringPlan, solution: Solution, batch_id: str) -> Run:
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
                "work_fingerprint": digest(_fingerprint(plan)),
                "submission": _mark(plan, solution),
            }
        )

    async def take(self, run: Run, plan: ScoringPlan, solution: Solution, engine: Engine) -> None:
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
        """Score a run that was taken. A failure is noted in it, and raised if it would recur."""
        repeat = sum(each.task == run.task for each in self.runs())
        caller = Caller(self.name, plan.task.id, repeat)
        try:
            folder = self.results.run_folder(run.run_id)
            await score_run(run, plan, folder, engine, gateway, caller)
        except (ConfigError, CredentialError, StorageError):
            raise
        except Exception:
            pass  # The scoring has recorded it.
        finally:
            self._store(run, plan)
            await gateway.close()

    def _store(self, run: Run, plan: ScoringPlan) -> None:
        self.results.save(run)
        write_report(run, self.results.run_folder(run.run_id))
        work = _fingerprint(plan)
        # Not `merge`, which would name a model.
        with self.results.editing(self.key, self._workflow) as baseline:
            require_same_work(self.key, baseline, run.task, work)
            baseline.runs = [*(each for each in baseline.runs if each.run_id != run.run_id), run]
            baseline.fingerprints |= {digest(each): each for each in (work, plan.fingerprint)}


async def require_applies(plan: ScoringPlan, solution: Solution, engine: Engine) -> None:
    async with open_checking_box(engine, plan.task) as checker:
        try:
            await checker.lay(solution)
        except ConfigError as error:
            raise ConfigError(f"Task `{plan.task.id}`: {error}") from error


def _fingerprint(plan: ScoringPlan) -> Fingerprint:
    return task_fields(plan.task, plan.snapshot()) | {"kind": "manual"}


def _mark(plan: ScoringPlan, solution: Solution) -> str:
    layers = [layer.name for layer in solution.layers]  # They are named by their contents.
    return digest([plan.task.id, layers, solution.patch])
