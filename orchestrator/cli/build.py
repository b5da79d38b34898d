"""`bench build`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import FILE, json_option, load, print_json

__all__ = ["build"]


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option("--push", is_flag=True, help="Publish it to the cluster file's `registry`.")
@json_option
def build(file: Path | None, push: bool, as_json: bool) -> None:
    """Build the image, unless it is there, and print its tag.

    With FILE, build the image of each of its tasks.

    Example: bench build benchmark.yaml
    """
    from orchestrator.config.sandbox import SandboxSettings
    from orchestrator.engines.choice import Engines

    benchmark = load(file) if file else None
    engines = Engines.of("docker", benchmark)
    sandboxes = {t.id: t.sandbox for t in benchmark.tasks} if benchmark else {"": SandboxSettings()}
    by_task = {
        task: engines.push(sandbox) if push else engines.ready(sandbox).image
        for task, sandbox in sandboxes.items()
    }
    tags = list(dict.fromkeys(by_task.values()))
    if as_json:
        print_json({"image": tags[0]} | ({"tasks": by_task} if len(tags) > 1 else {}))
    else:
        click.echo("\n".join(map(str, tags)))
