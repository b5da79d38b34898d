"""Scoring the work of a workflow that a person drives by hand."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from structlog import get_logger
from structlog.contextvars import bound_contextvars

from orchestrator import folders
from orchestrator.app.debug_log import debug_log
from orchestrator.app.draft import Draft
from orchestrator.app.engines import open_engines
from orchestrator.app.loading import load_inputs, select_tasks
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.fields import check_name
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, StorageError
from orchestrator.interrupts import run_interruptibly
from orchestrator.scoring.manual import ManualBaseline, require_applies
from orchestrator.scoring.model import open_judges_gateway
from orchestrator.scoring.plan import ScoringPlan, plan_all_scoring
from orchestrator.scoring.preflight import preflight
from orchestrator.scoring.solutions import Solution
from orchestrator.scoring.submission import Submission, find_work
from orchestrator.store.batches import new_batch_id
from orchestrator.store.records import Run
from orchestrator.store.results import Results

__all__ = ["Dialogue", "submit"]

log = get_logger(__name__)


class Dialogue(Protocol):
    """The conversation with the person who submits."""

    def begin_task(self, draft: Draft, number: int, total: int) -> None:
        """Show the task, and add its documents to the draft."""

    def ask_code(self, draft: Draft) -> Submission | None:
        """Return the work, or None if the person skips the task."""

    def rejected(self, error: ConfigError) -> None:
        """Say why the last answer was not accepted."""

    def scored(self, run: Run) -> None:
        """Show a run's score."""


def submit(
    file: Path,
    dialogue: Dialogue,
    *,
    workflow: str,
    version: str,
    tasks: Sequence[str],
    tags: Sequence[str],
    source: Path | None,
    as_is: bool,
    restart: bool,
    engine: str | None,
    model_script: Path | None,
    results_dir: Path,
) -> tuple[ManualBaseline, list[Run]]:
    """Store and score the work in the folder `source`, or else ask for it task by task."""
    benchmark = load_inputs(file)
    chosen = select_tasks(benchmark, tasks, tags)
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    baseline = _manual_baseline(benchmark, results, workflow, version)
    work = find_work(source, chosen.tasks, benchmark.tasks) if source else None
    engines = open_engines(benchmark, engine)
    batch = _ManualBatch(benchmark, baseline, engines, model_script, as_is, dialogue)
    with debug_log(results, batch.id), folders.scratch("inputs") as scratch:
        plans = plan_all_scoring(chosen, results, scratch)
        try:
            if work is None:
                batch.ask_for_work(plans, restart=restart)
            else:
                batch.add_finished_work(plans, work)
        except OSError as error:
            raise StorageError(f"{error.filename}: {error.strerror}.") from error
    return baseline, batch.runs


def _manual_baseline(
    benchmark: Benchmark, results: Results, name: str, version: str
) -> ManualBaseline:
    try:
        baseline = ManualBaseline(results, check_name(name), check_name(version))
    except ValueError as error:
        raise ConfigError(f"--workflow or --version: {error}") from error
    if any(workflow.key.lower() == baseline.key.lower() for workflow in benchmark.workflows):
        raise ConfigError(f"--workflow: `bench run` fills {baseline.key}. Choose another name.")
    return baseline


@dataclass
class _ManualBatch:
    """Stores and scores a person's work, one task at a time."""

    benchmark: Benchmark
    baseline: ManualBaseline
    engines: Engines
    model_script: Path | None
    as_is: bool
    dialogue: Dialogue
    id: str = field(default_factory=new_batch_id)
    runs: list[Run] = field(default_factory=list)

    def add_finished_work(self, plans: list[ScoringPlan], work: dict[str, Submission]) -> None:
        """Score finished work. Nothing is stored unless all of it is well formed."""
        if absent := [plan.task.id for plan in plans if plan.task.id not in work]:
            log.warning("work_missing", message=f"There is no work on {', '.join(absent)}.")
        plans = [plan for plan in plans if plan.task.id in work]
        solutions = [(plan, self._solution(plan, work[plan.task.id])) for plan in plans]
        self._check_ready(plans)
        for plan, solution in solutions:
            if solution.patch:
                run_interruptibly(require_applies(plan, solution, plan.engine(self.engines)))
        for plan, solution in solutions:
            if run := self.baseline.find_duplicate(plan, solution):
                message = f"{plan.task.id}: this work is stored already, as {run.run_id}."
                log.info("work_already_stored", message=message)
            else:
                run = self._store(plan, solution, self.id)
            if run.status != "completed":
                self._score(plan, run)

    def ask_for_work(self, plans: list[ScoringPlan], *, restart: bool) -> None:
        """Ask for each task's work, continuing from the checkpoint if there is one."""
        self._check_ready(plans)
        marker = self._open_checkpoint(restart=restart)
        checkpoint, batch_id = marker.parent, marker.read_text().strip()
        done = {run.task: run for run in self.baseline.runs() if run.evaluation_id == batch_id}
        if done:
            message = f"Going on from the checkpoint: {len(done)} task(s) are submitted."
            log.info("checkpoint_resumed", message=message)
        skipped = False
        for number, plan in enumerate(plans, 1):
            folder = checkpoint / plan.task.id
            run = done.get(plan.task.id)
            if run is None:
                draft = Draft(plan, folder, as_is=self.as_is)
                self.dialogue.begin_task(draft, number, len(plans))
                run = self._ask_until_accepted(draft, plan, batch_id)
            if run is None:
                skipped = True
                continue
            if folder.exists():  # The workspace may hold more than was submitted, so it is kept.
                folder.rename(self.baseline.results.run_folder(run.run_id).path / "submitted")
            if run.status != "completed":
                self._score(plan, run)
        if skipped:
            message = "The same command asks again for the tasks that were skipped."
            log.info("tasks_skipped", message=message)
        elif list(checkpoint.iterdir()) == [marker]:
            shutil.rmtree(checkpoint)

    def _open_checkpoint(self, *, restart: bool) -> Path:
        """Return the file in the checkpoint's folder that names the batch which began it."""
        folder = self.baseline.results.run_folder(f".submit-{self.baseline.key}").path
        if restart and folder.exists():
            moved = folder.rename(f"{folder}-{self.id}")
            log.info("checkpoint_set_aside", message=f"The checkpoint is now in {moved}")
        folder.mkdir(exist_ok=True)
        if not (marker := folder / ".batch").exists():
            self.baseline.results.write(marker, self.id)
        return marker

    def _ask_until_accepted(self, draft: Draft, plan: ScoringPlan, batch_id: str) -> Run | None:
        while submission := self.dialogue.ask_code(draft):
            try:
                return self._store(plan, self._solution(plan, submission), batch_id)
            except ConfigError as error:
                self.dialogue.rejected(error)
        return None

    def _check_ready(self, plans: list[ScoringPlan]) -> None:
        """Find a missing credential, a changed task or a broken check before any work is done."""
        open_judges_gateway(self.benchmark.prices, self.model_script, plans)
        self.baseline.require_compatible(plans)
        for plan in plans:
            run_interruptibly(preflight([plan], plan.engine(self.engines)))
        self.baseline.results.make_ready()

    def _solution(self, plan: ScoringPlan, submission: Submission) -> Solution:
        excluded = [*self.benchmark.hidden, *self.baseline.results.places]
        return submission.solution(plan.untouched(), plan.scratch, excluded, as_is=self.as_is)

    def _store(self, plan: ScoringPlan, solution: Solution, batch_id: str) -> Run:
        run = self.baseline.new_run(plan, solution, batch_id)
        run_interruptibly(
            self.baseline.store_unscored(run, plan, solution, plan.engine(self.engines))
        )
        return run

    def _score(self, plan: ScoringPlan, run: Run) -> None:
        self.runs.append(run)
        # A gateway belongs to one event loop, so each run needs its own.
        gateway = open_judges_gateway(self.benchmark.prices, self.model_script, [plan])
        with bound_contextvars(run_id=run.run_id):
            run_interruptibly(self.baseline.score(run, plan, plan.engine(self.engines), gateway))
        self.dialogue.scored(run)
