"""Scoring stored runs again, from the work in their folders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator.bundles import digest
from orchestrator.engines.base import Engine
from orchestrator.errors import (
    STOPS_THE_BATCH,
    describe,
)
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.inputs.fingerprints import INPUTS_MARK, task_fields
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.score import Scorecard
from orchestrator.store.baseline import Baseline
from orchestrator.store.details import read_details, write_details
from orchestrator.store.fields import changed_fields
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.results import Results
from orchestrator.store.storing import store_run

__all__ = ["Rescoring", "Selection", "select_runs"]

log = get_logger(__name__)


@dataclass
class Rescoring:
    """One stored run to score again and, afterwards, the result."""

    key: str
    run: Run
    plan: ScoringPlan
    why: str
    repeat: int
    """The run's position among the baseline's runs of the task, from 1."""
    reuse_answers: bool
    """Whether the judge's earlier answers to the same questions are kept."""
    score: float | None = None
    problem: str | None = None

    @property
    def caller(self) -> Caller:
        return Caller(self.run.workflow_name, self.plan.task.id, self.repeat)

    async def make(self, results: Results, engine: Engine, gateway: Gateway) -> None:
        """Score the run and store it. A scoring that fails never replaces an existing score."""
        folder = results.run_folder(self.run.run_id)
        card = Scorecard(self.plan, folder, gateway, self.caller)
        if self.reuse_answers and self.run.scorings and (earlier := read_details(folder)):
            card.reuse(earlier, self.run.scorings[-1].rubrics_fingerprint)
        with bound_contextvars(run_id=self.run.run_id, phase="scoring"):
            log.debug("rescoring_started", why=self.why)
            try:
                await card.fill(engine, self.run.found_in)
            except Exception as error:
                log.debug("scoring_failed", exc_info=True)
                self.problem = card.details.error and describe(error)
                if isinstance(error, STOPS_THE_BATCH):
                    raise
            finally:
                if not card.details.error or self.run.score is None:
                    self._store(results, card)

    def _store(self, results: Results, card: Scorecard) -> None:
        run_id = self.run.run_id
        with results.locked():
            # Read the run again, since another process may have scored or removed it.
            run = next((r for r in results.read(self.key).runs if r.run_id == run_id), None)
            if run is None:
                self.problem = "It was removed from its baseline meanwhile."
                return
            if card.details.error and run.score is not None:
                return
            card.enter(run)
            write_details(results.run_folder(run_id), card.details, len(run.scorings))
            store_run(results, self.key, run, [self.plan.fingerprint])
        self.score = run.score


@dataclass(frozen=True)
class Selection:
    """The stored runs, sorted by whether they need a new scoring and can have one."""

    due: list[Rescoring]
    current: int
    """How many runs are scored under the present fingerprint already."""
    refused: dict[str, list[str]]
    """The ids of the runs that are due and cannot be scored, by the reason."""


def select_runs(
    results: Results,
    baselines: Mapping[str, Baseline],
    plans: Iterable[ScoringPlan],
    gateway: Gateway,
    *,
    local: bool,
    force: bool,
) -> Selection:
    """Choose which stored runs of these plans' tasks to score again."""
    due, current = [], 0
    refused: dict[str, list[str]] = {}
    for plan in plans:
        for key, baseline in baselines.items():
            runs = [run for run in baseline.runs if run.task == plan.task.id]
            for repeat, run in enumerate(sorted(runs, key=lambda run: run.timestamp), 1):
                if run.termination_reason in UNSCORED_REASONS:
                    continue
                rescoring = Rescoring(key, run, plan, "", repeat, reuse_answers=not force)
                why = _reason_to_rescore(rescoring, baseline, gateway)
                rescoring.why = why or ("asked for" if force else "")
                if not rescoring.why:
                    current += 1
                elif refusal := _reason_to_refuse(rescoring, baseline, results, local=local):
                    refused.setdefault(refusal, []).append(run.run_id)
                else:
                    due.append(rescoring)
    return Selection(due, current, refused)


def _reason_to_rescore(rescoring: Rescoring, baseline: Baseline, gateway: Gateway) -> str | None:
    run, plan = rescoring.run, rescoring.plan
    if not run.scorings or run.scorings[-1].error:
        return "not scored yet"
    if run.scoring_fingerprint != digest(plan.fingerprint):
        old = baseline.fingerprints.get(run.scoring_fingerprint or "")
        fields = changed_fields(old, plan.fingerprint) if old else []
        return f"{', '.join(fields) or 'scoring'} changed"
    callers = (replace(rescoring.caller, agent="rubric", phase=r.name) for r in plan.rubrics)
    unrated = run.scorings[-1].rubrics_fingerprint != plan.rubrics_fingerprint
    return "documents to rate" if unrated and any(map(gateway.upstream.serves, callers)) else None


def _reason_to_refuse(
    rescoring: Rescoring, baseline: Baseline, results: Results, *, local: bool
) -> str | None:
    run, task = rescoring.run, rescoring.plan.task
    folder = results.run_folder(run.run_id)
    if not folder.has_work:
        return "their work is not in the results folder"
    if task.evaluation.verifier and not folder.snapshot.exists():
        return "they are of a Harbor task, whose container is not kept once it is scored"
    was, now = baseline.fingerprints.get(run.work_fingerprint or "", {}), task_fields(task, None)
    if fields := [name for name in ("task prompt", "brief") if was.get(name) != now[name]]:
        return f"the {' and '.join(fields)} of `{task.id}` changed since they were made"
    # Which of a project's tests count, and what a commit changes, depends on the start.
    if task.commit or any(criterion.report for criterion in task.criteria):
        start = task_fields(task, rescoring.plan.snapshot())["commit"]
        if str(start) != str(was.get("commit")).partition(INPUTS_MARK)[0]:
            return f"`{task.id}` started at {was.get('commit')} then. Set `repository.ref` to that"
    # Worktrees and virtual environments hold the paths of the box that they were made in.
    if run.kind != "manual" and (run.kind == "local") != local:
        return f"they were made {'without' if local else 'with'} --local, and are scored so too"
    return None
