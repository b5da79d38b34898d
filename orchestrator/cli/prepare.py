"""`bench check` and `bench build`: what can be done before a run, for free."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import FILE, json_option, load, print_json

__all__ = ["build", "check"]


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


@click.command()
@click.argument("file", type=FILE, required=False)
@json_option
def build(file: Path | None, as_json: bool) -> None:
    """Build the image, unless it is there, and print its tag.

    With FILE, the image includes that benchmark's `sandbox.setup`.
    """
    from orchestrator.config.schema import SandboxSettings
    from orchestrator.engines.docker import DockerEngine

    tag = DockerEngine(load(file).sandbox if file else SandboxSettings()).prepare()
    if as_json:
        print_json({"image": tag})
    else:
        click.echo(tag)
