"""`bench check`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import FILE, json_option, load, print_json

__all__ = ["check"]


@click.command()
@click.argument("file", type=FILE)
@json_option
def check(file: Path, as_json: bool) -> None:
    """Validate a benchmark file, without a model or a clone."""
    from orchestrator.report.console import say

    benchmark = load(file)
    for problem in benchmark.unsupported:
        say(problem, "warning")
    workflows = [workflow.name for workflow in benchmark.workflows]
    tasks = [{"id": task.id, "prompt": task.prompt} for task in benchmark.tasks]
    if as_json:
        print_json({"name": benchmark.name, "tasks": tasks, "workflows": workflows})
    else:
        click.echo(f"{benchmark.name} is valid: {len(tasks)} task(s), for {', '.join(workflows)}.")
