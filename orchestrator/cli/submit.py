"""`bench submit`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import (
    FILE,
    engine_options,
    json_option,
    model_script_option,
    results_dir_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    RUNS_FAILED,
    print_runs,
    say,
)

__all__ = ["submit"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", default="manual", show_default=True, help="The workflow's name.")
@click.option("--version", default="1.0.0", show_default=True, help="The workflow's version.")
@task_option
@tag_option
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
def submit(file: Path, as_json: bool, **options: Any) -> None:
    """Score a workflow that you drive by hand.

    Shows each task, and asks for the spec, the plan and the code. After an interruption, the same
    command goes on where it stopped.

    Example: bench submit benchmark.yaml --workflow by-hand --from solutions/
    """
    from orchestrator.app.submit import submit
    from orchestrator.cli.dialogue import TerminalDialogue

    baseline, runs = submit(file, TerminalDialogue(), **options)
    if as_json:
        print_runs(baseline.results, runs)
    else:
        click.echo(f"{len(runs)} manual run(s) were added to {baseline.key}.")
    if failed := sum(run.status != "completed" for run in runs):
        say(f"{failed} run(s) could not be scored. `bench rescore` tries again.", "error")
        raise SystemExit(RUNS_FAILED)
