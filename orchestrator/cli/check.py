"""`bench check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.options import (
    FILE,
    engine_options,
    json_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    print_json,
    say,
)
from orchestrator.errors import ConfigError, WorkflowError
from orchestrator.units import points

if TYPE_CHECKING:
    from orchestrator.run.trial import WorkflowTrial
    from orchestrator.scoring.verify import Trial

__all__ = ["check"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--verify", is_flag=True, help="Start the workflows, and try known solutions.")
@task_option
@tag_option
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
    as_json: bool,
) -> None:
    """Validate a benchmark file, without a model.

    With --verify, also show what each workflow loads, that each task's reference passes, and that
    the untouched workspace and each wrong solution fail. That fetches repositories, and still calls
    no model.

    Example: bench check benchmark.yaml --verify --tag hard
    """
    from orchestrator.app.check import check

    benchmark, warnings = check(file, tasks, tags)
    for warning in warnings:
        say(warning, "warning")
    workflows = [workflow.name for workflow in benchmark.workflows]
    listed = [{"id": task.id, "prompt": task.prompt} for task in benchmark.tasks]
    result: dict[str, object] = {"name": benchmark.name, "tasks": listed, "workflows": workflows}
    trials: list[Trial] = []
    started: list[WorkflowTrial] = []
    if verify:
        from orchestrator.app.verify import verify as verify_all
        from orchestrator.report.parts import trial_as_json, trial_lines

        def print_workflows(found: list[WorkflowTrial]) -> None:
            say("\n".join(trial_lines(benchmark, found)))

        started, trials = verify_all(benchmark, engine, jobs, print_workflows, _print_trial)
        result["loaded"] = [trial_as_json(each) for each in started]
        result["verification"] = [_trial_as_json(trial) for trial in trials]
    if as_json:
        print_json(result)
    _require_success(trials, started)
    if not as_json:
        click.echo(f"{benchmark.name} is valid: {len(listed)} task(s), for {', '.join(workflows)}.")
        if trials:
            right = sum(trial.should_pass for trial in trials)
            click.echo(f"Verified: {right} reference(s) pass, {len(trials) - right} other(s) fail.")


def _require_success(trials: list[Trial], started: list[WorkflowTrial]) -> None:
    if failed := [f"{trial.plan.task.id} ({trial.name})" for trial in trials if trial.problem]:
        raise ConfigError(f"{len(failed)} of {len(trials)} trials failed: {', '.join(failed)}.")
    if refused := dict.fromkeys(each.workflow for each in started if each.problem):
        raise WorkflowError(f"These workflows cannot run as written: {', '.join(refused)}.")


def _print_trial(trial: Trial) -> None:
    facts = [] if trial.score is None else [f"score {points(trial.score)}"]
    facts += [f"failed: {trial.failures}"] if trial.failures else []
    verdict = "FAIL" if trial.problem else "ok  "
    say(f"{verdict} {trial.plan.task.id}, {trial.name}: {'; '.join(facts) or 'not run'}")
    for line in (trial.problem or "").splitlines():
        say(f"       {line}")


def _trial_as_json(trial: Trial) -> dict[str, object]:
    return {
        "task": trial.plan.task.id,
        "solution": trial.name,
        "should_pass": trial.should_pass,
        "score": trial.score,
        "ok": trial.problem is None,
        "problem": trial.problem,
    }
