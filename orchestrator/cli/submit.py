"""`bench submit`."""

from __future__ import annotations

import secrets
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import (
    FILE,
    RUNS_FAILED,
    engine_options,
    json_option,
    load,
    model_script_option,
    open_engines,
    print_json,
    results_dir_option,
)
from orchestrator.cli.guide import Guide
from orchestrator.errors import ConfigError, StorageError

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.engines.choice import Engines
    from orchestrator.scoring.manual import ManualBaseline
    from orchestrator.scoring.plan import ScoringPlan
    from orchestrator.scoring.solutions import Solution
    from orchestrator.scoring.submission import Submission
    from orchestrator.store.records import Run

__all__ = ["submit"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", "name", default="manual", show_default=True, help="Its name.")
@click.option("--version", default="1.0.0", show_default=True, help="Its version.")
@click.option("--task", "tasks", multiple=True, help="Only this one. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Only the tasks with this tag. Repeatable.")
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Ask nothing: take ID/ or ID.patch in this folder for each task.",
)
@click.option("--as-is", is_flag=True, help="Also take Python files that do not parse.")
@click.option("--restart", is_flag=True, help="Set the checkpoint aside and begin anew.")
@engine_options
@model_script_option
@results_dir_option
@json_option
def submit(
    file: Path,
    name: str,
    version: str,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    source: Path | None,
    as_is: bool,
    restart: bool,
    engine: str | None,
    isolated: bool,
    local: bool,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
) -> None:
    """Score a workflow that you drive by hand.

    Shows each task, and asks for the spec, the plan and the code. After an interruption, the same
    command goes on where it stopped.

    Example: bench submit benchmark.yaml --workflow by-hand --from solutions/
    """
    from orchestrator import folders
    from orchestrator.config.fields import check_name
    from orchestrator.report.console import say
    from orchestrator.scoring.manual import ManualBaseline
    from orchestrator.scoring.plan import plan_all_scoring
    from orchestrator.scoring.submission import find_work
    from orchestrator.store.results import Results

    benchmark = load(file)
    chosen = benchmark.narrow(tasks=tasks, tags=tags) if tasks or tags else benchmark
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    try:
        baseline = ManualBaseline(results, check_name(name), check_name(version))
    except ValueError as error:
        raise ConfigError(f"--workflow or --version: {error}") from error
    if any(workflow.key.lower() == baseline.key.lower() for workflow in benchmark.workflows):
        raise ConfigError(f"--workflow: `bench run` fills {baseline.key}. Choose another name.")
    work = find_work(source, chosen.tasks, benchmark.tasks) if source else None
    engines = open_engines(benchmark, engine, isolated=isolated, local=local)
    desk = _Desk(benchmark, baseline, engines, model_script, as_is)
    with folders.scratch("inputs") as scratch:
        plans = plan_all_scoring(chosen, results, scratch)
        try:
            if work is None:
                desk.guide(plans, restart=restart)
            else:
                desk.take_all(plans, work)
        except click.Abort:
            say("\nThe input ended. The same command goes on from here.")
            raise KeyboardInterrupt from None
        except OSError as error:
            raise StorageError(f"{error.filename}: {error.strerror}.") from error
    if as_json:
        runs = [
            run.model_dump(mode="json") | {"dir": str(results.run_folder(run.run_id).path)}
            for run in desk.runs
        ]
        print_json({"scripted": results.scripted, "runs": runs})
    else:
        click.echo(f"{len(desk.runs)} manual run(s) were added to {baseline.key}.")
    if failed := sum(run.status != "completed" for run in desk.runs):
        say(f"{failed} run(s) could not be scored. `bench rescore` tries again.", "error")
        raise SystemExit(RUNS_FAILED)


@dataclass
class _Desk:
    """Takes a person's work in, task by task."""

    benchmark: Benchmark
    baseline: ManualBaseline
    engines: Engines
    script: Path | None
    as_is: bool
    runs: list[Run] = field(default_factory=list)

    def take_all(self, plans: list[ScoringPlan], work: dict[str, Submission]) -> None:
        """Score finished work. Nothing is stored unless all of it is well formed."""
        from orchestrator.interrupts import run_interruptibly
        from orchestrator.report.console import say
        from orchestrator.scoring.manual import require_applies

        if absent := [each.task.id for each in plans if each.task.id not in work]:
            say(f"There is no work on {', '.join(absent)}.", "warning")
        plans = [each for each in plans if each.task.id in work]
        solutions = [self._solution(each, work[each.task.id]) for each in plans]
        self._make_ready(plans)
        for plan, solution in zip(plans, solutions, strict=True):
            if solution.patch:
                engine = plan.engine(self.engines)
                run_interruptibly(require_applies(plan, solution, engine))
        batch_id = _batch_id()
        for plan, solution in zip(plans, solutions, strict=True):
            if twin := self.baseline.holding(plan, solution):
                say(f"{plan.task.id}: this work is stored already, as {twin.run_id}.")
                if twin.status != "completed":
                    self._score(plan, twin)
            else:
                self._score(plan, self._take(plan, solution, batch_id))

    def guide(self, plans: list[ScoringPlan], *, restart: bool) -> None:
        """Ask for each task's work, from the checkpoint on."""
        from orchestrator.report.console import say

        self._make_ready(plans)
        folder = self.baseline.results.run_folder(f".submit-{self.baseline.key}").path
        if restart and folder.exists():
            say(f"The checkpoint is now in {folder.rename(f'{folder}-{_batch_id()}')}")
        folder.mkdir(exist_ok=True)
        if not (marker := folder / ".batch").exists():
            self.baseline.results.write(marker, _batch_id())
        batch_id, skipped = marker.read_text().strip(), False
        done = {run.task: run for run in self.baseline.runs() if run.evaluation_id == batch_id}
        if done:
            say(f"Going on from the checkpoint: {len(done)} task(s) are submitted.")
        for number, plan in enumerate(plans, 1):
            own = folder / plan.task.id
            run = done.get(plan.task.id)
            if run is None:
                guide = Guide(plan, own, as_is=self.as_is)
                guide.begin(f"Task {number} of {len(plans)}: {plan.task.id}")
                run = self._ask(guide, plan, batch_id)
            if run is None:
                skipped = True
                continue
            if own.exists():  # The workspace may hold more than was submitted.
                own.rename(self.baseline.results.run_folder(run.run_id).path / "submitted")
            if run.status != "completed":
                self._score(plan, run)
        if skipped:
            say("The same command asks again for the tasks that were skipped.")
        elif list(folder.iterdir()) == [marker]:
            shutil.rmtree(folder)

    def _ask(self, guide: Guide, plan: ScoringPlan, batch_id: str) -> Run | None:
        while submission := guide.ask_code():
            try:
                return self._take(plan, self._solution(plan, submission), batch_id)
            except ConfigError as error:
                guide.reject(error)
        return None

    def _make_ready(self, plans: list[ScoringPlan]) -> None:
        from orchestrator.interrupts import run_interruptibly
        from orchestrator.scoring.model import open_judges_gateway
        from orchestrator.scoring.preflight import preflight

        open_judges_gateway(self.benchmark.prices, self.script, plans)
        self.baseline.require_room(plans)
        for plan in plans:
            run_interruptibly(preflight([plan], plan.engine(self.engines)))
        self.baseline.results.make_ready()

    def _solution(self, plan: ScoringPlan, submission: Submission) -> Solution:
        without = [*self.benchmark.hidden, *self.baseline.results.places]
        return submission.solution(plan.untouched(), plan.scratch, without, as_is=self.as_is)

    def _take(self, plan: ScoringPlan, solution: Solution, batch_id: str) -> Run:
        from orchestrator.interrupts import run_interruptibly

        run = self.baseline.new_run(plan, solution, batch_id)
        engine = plan.engine(self.engines)
        run_interruptibly(self.baseline.take(run, plan, solution, engine))
        return run

    def _score(self, plan: ScoringPlan, run: Run) -> None:
        from orchestrator.interrupts import run_interruptibly
        from orchestrator.report.console import say
        from orchestrator.scoring.model import open_judges_gateway
        from orchestrator.units import points

        self.runs.append(run)
        # A gateway belongs to one event loop.
        gateway = open_judges_gateway(self.benchmark.prices, self.script, [plan])
        engine = plan.engine(self.engines)
        run_interruptibly(self.baseline.score(run, plan, engine, gateway))
        scoring = run.scorings[-1]
        say(f"{run.task}: {'no score' if run.score is None else f'score {points(run.score)}'}")
        for remark in filter(None, [scoring.error, *scoring.notes]):
            say(f"    {remark}")


def _batch_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(2)}"
