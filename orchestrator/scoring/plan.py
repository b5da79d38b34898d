"""How a task is scored, frozen and fingerprinted before anything is spent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark, Task
from orchestrator.config.evaluation import JudgeSettings
from orchestrator.config.rubrics import Rubric
from orchestrator.engines.base import Engine
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.inputs.repository import Snapshot, take_snapshot
from orchestrator.scoring.checks.base import Check, CheckInputs
from orchestrator.scoring.checks.kinds import make_check
from orchestrator.scoring.papers import own_globs
from orchestrator.scoring.solutions import Solution
from orchestrator.store.fields import Fingerprint
from orchestrator.store.results import Results

__all__ = ["ScoringPlan", "plan_all_scoring", "plan_scoring"]

SCORING_BEHAVIOUR = 3
"""Raise this when a change to the checks or to the judge's prompts can change a score."""


@dataclass(frozen=True)
class ScoringPlan:
    task: Task
    judge: JudgeSettings
    rubrics: list[Rubric]
    checks: list[Check]
    fingerprint: Fingerprint
    """Of all that can change the score."""
    rubrics_fingerprint: str
    """Kept apart, so that a change to a rubric with no weight leaves scores comparable."""
    snapshot: Callable[[], Snapshot | None]
    """The task's repository. It is fetched at the first call, which most plans never get."""
    scratch: Path

    @property
    def needs_model(self) -> bool:
        judged = any(criterion.kind == "judged" for criterion in self.task.criteria)
        return judged or any(rubric.weight for rubric in self.rubrics)

    def engine(self, engines: Engines) -> Engine:
        """Return an engine whose boxes for this task can start at once."""
        return engines.ready(self.task.sandbox)

    def untouched(self) -> Solution:
        snapshot = self.snapshot()
        return Solution(snapshot.archive if snapshot else None)

    def control(self) -> Solution:
        """Return work that is known to be in order: the reference, or else no work at all."""
        reference, start = self.task.evaluation.reference, self.untouched()
        return start.with_folder(reference, self.scratch) if reference else start


def plan_all_scoring(benchmark: Benchmark, results: Results, scratch: Path) -> list[ScoringPlan]:
    """Return every task's plan."""
    try:
        return [plan_scoring(benchmark, task, results, scratch) for task in benchmark.tasks]
    except OSError as error:
        raise ConfigError(f"The benchmark's files could not be copied: {error}") from error


def plan_scoring(benchmark: Benchmark, task: Task, results: Results, scratch: Path) -> ScoringPlan:
    """Copy what scoring needs to `scratch`, so that edits during a batch stay out."""
    evaluation, judge = task.evaluation, benchmark.judge
    inputs = CheckInputs(task, results.places, scratch)
    checks = [make_check(criterion, inputs) for criterion in evaluation.checks]
    contents = {
        each.criterion.name: each.contents_digest for each in checks if each.contents_digest
    }
    rubrics = [rubric for rubric in evaluation.rubrics if rubric.weight or judge.rubrics]
    weighted = [[r.name, round(r.weight, 9), r.globs, r.text] for r in rubrics if r.weight]
    judged = any(criterion.kind == "judged" for criterion in task.criteria)
    criteria = [
        [c.name, round(c.weight, 9), c.description]
        if c.kind == "judged"
        else [c.name, round(c.weight, 9), c.command, c.timeout_seconds, c.test_timeout_seconds]
        for c in task.criteria
    ]
    setup = evaluation.verifier.env if evaluation.verifier else evaluation.setup
    papers = own_globs(evaluation) if judged else []
    fingerprint: Fingerprint = {
        "criteria": digest(criteria + weighted),
        "test contents": digest(contents),
        "test setup": digest(setup) if setup else None,
        "judge": {"model": judge.model, "samples": judge.samples} if judged or weighted else None,
        "working papers": digest(papers) if papers else None,
        "scoring behaviour": SCORING_BEHAVIOUR,
    }

    @cache
    def snapshot() -> Snapshot | None:
        repository = task.repository
        return take_snapshot(repository, benchmark.hidden, results.places) if repository else None

    return ScoringPlan(
        task=task,
        judge=judge,
        rubrics=rubrics,
        checks=checks,
        fingerprint=fingerprint,
        rubrics_fingerprint=digest([[judge.model, r.name, r.globs, r.text] for r in rubrics]),
        snapshot=snapshot,
        scratch=scratch,
    )
