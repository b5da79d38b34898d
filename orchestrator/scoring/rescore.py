"""Scoring stored runs again, from the work in their folders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from orchestrator.bundles import digest
from orchestrator.engines.base import Engine
from orchestrator.errors import ConfigError, CredentialError, StorageError, describe
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.upstream import Caller
from orchestrator.inputs.fingerprints import task_fields
from orchestrator.scoring.plan import ScoringPlan
from orchestrator.scoring.score import Scorecard
from orchestrator.store.baseline import Baseline
from orchestrator.store.details import read_details, write_details
from orchestrator.store.fields import changed_fields
from orchestrator.store.records import UNSCORED_REASONS, Run
from orchestrator.store.results import Results
from orchestrator.store.run_report import write_report

__all__ = ["Redo", "Selection", "select_runs"]


@dataclass
class Redo:
    """One run to score again."""

    key: str
    run: Run
    plan: ScoringPlan
    why: str
    repeat: int
    """Its place among the baseline's runs of the task, from 1."""
    afresh: bool
    score: float | None = None
    problem: str | None = None

    @property
    def caller(self) -> Caller:
        return Caller(self.run.workflow_name, self.plan.task.id, self.repeat)

    async def make(self, results: Results, engine: Engine, gateway: Gateway) -> None:
        """Store a new scoring. A run that has a score keeps it, unless there is a whole new one."""
        folder = results.run_folder(self.run.run_id)
        card = Scorecard(self.plan, folder, gateway, self.caller)
        if not self.afresh and self.run.scorings and (earlier := read_details(folder)):
            card.reuse(earlier, self.run.scorings[-1].rubrics_fingerprint)
        try:
            await card.fill(engine, self.run.found_in)
        except Exception as error:
            self.problem = card.details.error and describe(error)
            if isinstance(error, ConfigError | CredentialError | StorageError):
                raise
        finally:
            if not card.details.error or self.run.score is None:
                self._store(results, card)

    def _store(self, results: Results, card: Scorecard) -> None:
        folder = results.run_folder(self.run.run_id)
        with results.editing(self.key) as baseline:
            # As it stands now: another process may have scored it too.
            run = next((each for each in baseline.runs if each.run_id == self.run.run_id), None)
            if run is None:
                self.problem = "It was removed from its baseline meanwhile."
            if run is None or (card.details.error and run.score is not None):
                return
            card.enter(run)
            baseline.fingerprints[card.details.fingerprint] = self.plan.fingerprint
        self.score = run.score
        results.save(run)
        write_details(folder, card.details, len(run.scorings))
        write_report(run, folder)


@dataclass(frozen=True)
class Selection:
    due: list[Redo]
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
    """Sort the stored runs of these plans' tasks."""
    due, current = [], 0
    refused: dict[str, list[str]] = {}
    for plan in plans:
        for key, baseline in baselines.items():
            runs = [run for run in baseline.runs if run.task == plan.task.id]
            for repeat, run in enumerate(sorted(runs, key=lambda run: run.timestamp), 1):
                if run.termination_reason in UNSCORED_REASONS:
                    continue
                redo = Redo(key, run, plan, "", repeat, afresh=force)
                redo.why = _why(redo, baseline, gateway) or ("asked for" if force else "")
                if not redo.why:
                    current += 1
                elif obstacle := _obstacle(redo, baseline, results, local=local):
                    refused.setdefault(obstacle, []).append(run.run_id)
                else:
                    due.append(redo)
    return Selection(due, current, refused)


def _why(redo: Redo, baseline: Baseline, gateway: Gateway) -> str | None:
    run, plan = redo.run, redo.plan
    if not run.scorings or run.scorings[-1].error:
        return "not scored yet"
    if run.scoring_fingerprint != digest(plan.fingerprint):
        old = baseline.fingerprints.get(run.scoring_fingerprint or "")
        fields = changed_fields(old, plan.fingerprint) if old else []
        return f"{', '.join(fields) or 'scoring'} changed"
    callers = (replace(redo.caller, agent="rubric", phase=r.name) for r in plan.rubrics)
    unrated = run.scorings[-1].rubrics_fingerprint != plan.rubrics_fingerprint
    return "documents to rate" if unrated and any(map(gateway.upstream.serves, callers)) else None


def _obstacle(redo: Redo, baseline: Baseline, results: Results, *, local: bool) -> str | None:
    run, task = redo.run, redo.plan.task
    folder = results.run_folder(run.run_id)
    if not folder.has_work:
        return "their work is not in the results folder"
    if task.evaluation.verifier and not folder.snapshot.exists():
        return "they are of a Harbor task, whose container is not kept once it is scored"
    was, now = baseline.fingerprints.get(run.work_fingerprint or "", {}), task_fields(task, None)
    if fields := [name for name in ("task prompt", "brief") if was.get(name) != now[name]]:
        return f"the {' and '.join(fields)} of `{task.id}` changed since they were made"
    # Worktrees and virtual environments hold the paths of the box that they were made in.
    if run.kind != "manual" and (run.kind == "local") != local:
        return f"they were made {'without' if local else 'with'} --local, and are scored so too"
    return None
