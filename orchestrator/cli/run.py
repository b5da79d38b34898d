"""`bench run` and `bench demo`."""

from __future__ import annotations

import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import (
    COUNT,
    FILE,
    FOLDER,
    allow_broken_option,
    base_option,
    engine_options,
    jobs_option,
    json_option,
    max_cost_option,
    model_script_option,
    patience_option,
    results_dir_option,
    retries_option,
    tag_option,
    task_option,
    typed_by_user,
)
from orchestrator.cli.output import (
    print_json,
    say,
)

__all__ = ["demo", "run"]


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option("--workflow", "workflows", multiple=True, help="Run only this one. Repeatable.")
@task_option
@tag_option
@click.option(
    "--runs",
    type=COUNT,
    help="Runs to add for each workflow and task. With --base, runs to have.  [default: 5]",
)
@base_option
@click.option("--no-store", is_flag=True, help="Try it out, and add the runs to no baseline.")
@click.option("--version", help="Store under this version instead of the file's.")
@click.option(
    "--plugin", "plugins", multiple=True, metavar="PATH", help="Add a plugin. Repeatable."
)
@jobs_option
@click.option(
    "--until-decided", is_flag=True, help="Stop at a verdict, with --runs as the cap (20)."
)
@click.option(
    "--question",
    type=click.Choice(["better", "no-worse"]),
    help="Run until this one question is answered, with --runs as the cap.",
)
@click.option("--informative", is_flag=True, help="Leave out tasks on which workflows score alike.")
@max_cost_option
@click.option("--resume", is_flag=True, help="Finish the newest unfinished batch.")
@retries_option
@patience_option
@click.option("--baseline-limit", type=COUNT, metavar="N", help="Afterwards, prune to N runs.")
@allow_broken_option
@click.option("--prompt", help="Run this one task, once, in place of FILE.")
@click.option("--model", help="With --prompt: the Worker's model.")
@click.option("--criterion", "criteria", multiple=True, help="With --prompt: what to judge.")
@engine_options
@model_script_option
@results_dir_option
@json_option
def run(
    file: Path | None,
    prompt: str | None,
    model: str | None,
    criteria: tuple[str, ...],
    engine: str | None,
    resume: bool,
    no_store: bool,
    patience: int,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a benchmark's workflows, score the runs and add them to their baselines.

    \b
    Examples:
      bench run bench.yaml --runs 3 --jobs 2 --max-cost 20
      bench run bench.yaml --question better --informative
      bench run bench.yaml --until-decided --runs 20
      bench run bench.yaml --base main
      bench run bench.yaml --resume
      bench run --prompt "Write fizzbuzz.py" --criterion "Easy to read"
    """
    from orchestrator.app.run import OneOffTask, run
    from orchestrator.cli.batch_view import print_outcome, show_progress

    if (file is None) == (prompt is None):
        raise click.UsageError("Give either a benchmark FILE or --prompt.")
    if file and (model or criteria):
        raise click.UsageError("--model and --criterion go with --prompt. Set them in FILE.")
    if no_store and options["baseline_limit"]:
        raise click.UsageError("--no-store joins no baseline, so it takes no --baseline-limit.")
    finished = run(
        file or OneOffTask(prompt or "", model, criteria),
        typed_by_user(options) | ({"engine": engine} if engine else {}),
        results_dir=results_dir,
        watch=partial(show_progress, as_json=as_json),
        resume=resume,
        store=not no_store,
        model_script=model_script,
        patience_seconds=patience,
    )
    if finished:
        print_outcome(finished, with_comparison=not as_json)
    elif as_json:
        print_json({"scripted": model_script is not None, "runs": []})


@click.command()
@click.option("--runs", type=COUNT, default=4, show_default=True, help="Runs of each workflow.")
@click.option("--results-dir", type=FOLDER, help="Default: a new temporary folder.")
@engine_options
def demo(runs: int, results_dir: Path | None, engine: str | None) -> None:
    """Compare three workflows with a scripted model: no key and no cost.

    Example: bench demo --results-dir demo-results
    """
    from orchestrator.app.run import DEMO_FILE, demo
    from orchestrator.cli.batch_view import print_outcome, show_progress

    results_dir = results_dir or Path(tempfile.mkdtemp(prefix="bench-demo-"))
    finished = demo(runs, engine, results_dir, show_progress)
    print_outcome(finished)
    page = ["bench", "report", str(DEMO_FILE), "--results-dir", str(results_dir)]
    say(f"\nFor a page with every run: {shlex.join(page)}")
