"""How a task is scored, copied and fingerprinted before anything is spent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark, Task
from orchestrator.config.evaluation import JudgeSettings
from orchestrator.config.rubrics import Rubric
from orchestrator.engines.base import Engine
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.inputs.repository import Snapshot, Snapshots
from orchestrator.inputs.task_inputs import TaskInputs
from orchestrator.scoring.checks.base import Check
from orchestrator.scoring.checks.kinds import make_check
from orchestrator.scoring.fingerprint import scoring_fingerprint
from orchestrator.scoring.solutions import Solution
from orchestrator.store.fields import Fingerprint
from orchestrator.store.results import Results

__all__ = ["ScoringPlan", "plan_all_scoring"]


@dataclass(frozen=True)
class ScoringPlan:
    inputs: TaskInputs
    judge: JudgeSettings
    rubrics: list[Rubric]
    checks: list[Check]
    fingerprint: Fingerprint
    """The fields that can change the score."""
    rubrics_fingerprint: str
    """Kept apart, so that a change to a rubric with no weight leaves scores comparable."""

    @property
    def task(self) -> Task:
        return self.inputs.task

    @property
    def scratch(self) -> Path:
        return self.inputs.scratch

    @property
    def needs_model(self) -> bool:
        return self.task.evaluation.needs_judge

    def snapshot(self, without: Sequence[str] = ()) -> Snapshot | None:
        """Return the task's repository. It is fetched at the first call."""
        return self.inputs.start(without)

    def engine(self, engines: Engines, release: str | None = None) -> Engine:
        """Return an engine whose boxes for this task can start at once."""
        return engines.ready(self.task.sandbox, self.inputs.setup_checkout(), release)

    def untouched(self) -> Solution:
        snapshot = self.snapshot()
        return Solution(snapshot.archive if snapshot else None, self.task.project_folder)

    def control(self) -> Solution:
        """Return work that is known to be in order: the reference, or else no work at all."""
        reference, start = self.inputs.reference, self.untouched()
        return start.with_reference(reference, self.scratch) if reference else start


def plan_all_scoring(benchmark: Benchmark, results: Results, scratch: Path) -> list[ScoringPlan]:
    """Return each task's plan. Its files are copied to `scratch`, so that later edits stay out."""
    snapshots = Snapshots(benchmark.hidden, results.places)
    try:
        return [
            _plan(TaskInputs(task, snapshots, results.places, scratch), benchmark.judge)
            for task in benchmark.tasks
        ]
    except OSError as error:
        raise ConfigError(f"The benchmark's files could not be copied: {error}") from error


def _plan(inputs: TaskInputs, judge: JudgeSettings) -> ScoringPlan:
    evaluation = inputs.task.evaluation
    checks = [make_check(criterion, inputs) for criterion in evaluation.checks]
    rubrics = [rubric for rubric in evaluation.rubrics if rubric.weight or judge.rubrics]
    return ScoringPlan(
        inputs=inputs,
        judge=judge,
        rubrics=rubrics,
        checks=checks,
        fingerprint=scoring_fingerprint(evaluation, judge, checks),
        rubrics_fingerprint=digest([[judge.model, r.name, r.globs, r.text] for r in rubrics]),
    )
