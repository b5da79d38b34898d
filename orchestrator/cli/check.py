"""`bench check`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import (
    FILE,
    engine_options,
    json_option,
    load,
    open_engines,
    print_json,
)
from orchestrator.errors import ConfigError

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.engines.choice import Engines
    from orchestrator.scoring.verify import Trial

__all__ = ["check"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--verify", is_flag=True, help="Run the tests and commands on known solutions.")
@click.option("--task", "tasks", multiple=True, help="Only this one. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Only the tasks with this tag. Repeatable.")
@click.option(
    "--jobs", type=click.IntRange(min=1), default=2, show_default=True, help="Solutions at once."
)
@engine_options
@json_option
def check(
    file: Path,
    verify: bool,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    jobs: int,
    engine: str | None,
    isolated: bool,
    local: bool,
    as_json: bool,
) -> None:
    """Validate a benchmark file, without a model or a clone.

    With --verify, also show that each task's reference passes, and that the untouched workspace
    and each wrong solution fail. That fetches repositories, and still calls no model.

    Example: bench check benchmark.yaml --verify --tag hard
    """
    from orchestrator.report.console import say

    benchmark = load(file)
    if tasks or tags:
        benchmark = benchmark.narrow(tasks=tasks, tags=tags)
    for problem in benchmark.unsupported:
        say(problem, "warning")
    workflows = [workflow.name for workflow in benchmark.workflows]
    listed = [{"id": task.id, "prompt": task.prompt} for task in benchmark.tasks]
    result: dict[str, object] = {"name": benchmark.name, "tasks": listed, "workflows": workflows}
    trials = []
    if verify:
        engines = open_engines(benchmark, engine, isolated=isolated, local=local)
        trials = _verify(benchmark, engines, jobs)
        result["verification"] = [
            {"task": t.plan.task.id, "solution": t.name, "should_pass": t.should_pass}
            | {"score": t.score, "ok": t.problem is None, "problem": t.problem}
            for t in trials
        ]
    if as_json:
        print_json(result)
    if failed := [f"{t.plan.task.id} ({t.name})" for t in trials if t.problem]:
        raise ConfigError(f"{len(failed)} of {len(trials)} trials failed: {', '.join(failed)}.")
    if not as_json:
        click.echo(f"{benchmark.name} is valid: {len(listed)} task(s), for {', '.join(workflows)}.")
        if trials:
            right = sum(trial.should_pass for trial in trials)
            click.echo(f"Verified: {right} reference(s) pass, {len(trials) - right} other(s) fail.")


def _verify(benchmark: Benchmark, engines: Engines, jobs: int) -> list[Trial]:
    from orchestrator import folders
    from orchestrator.interrupts import run_interruptibly
    from orchestrator.report.console import say
    from orchestrator.scoring.plan import plan_all_scoring
    from orchestrator.scoring.verify import plan_trials, run_trials
    from orchestrator.store.results import Results
    from orchestrator.units import points

    def ended(trial: Trial) -> None:
        facts = [] if trial.score is None else [f"score {points(trial.score)}"]
        facts += [f"failed: {trial.failures}"] if trial.failures else []
        verdict = "FAIL" if trial.problem else "ok  "
        say(f"{verdict} {trial.plan.task.id}, {trial.name}: {'; '.join(facts) or 'not run'}")
        for line in (trial.problem or "").splitlines():
            say(f"       {line}")

    tasks = [task for task in benchmark.tasks if task.evaluation.checks]
    if not tasks:
        raise ConfigError("--verify: no criterion has `tests` or a `command`.")
    if rest := [task.id for task in benchmark.tasks if not task.evaluation.checks]:
        say(f"Not verified, for want of tests or commands: {', '.join(rest)}.", "warning")
    results, trials = Results(Path("results"), benchmark.name, scripted=False), []
    with folders.scratch("inputs") as scratch:
        for plan in plan_all_scoring(replace(benchmark, tasks=tasks), results, scratch):
            trials += plan_trials(plan, plan.engine(engines))
        run_interruptibly(run_trials(trials, jobs, ended))
    return trials
