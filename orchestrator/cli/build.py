"""`bench build`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    FILE,
    json_option,
)
from orchestrator.cli.output import (
    print_json,
)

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
    from orchestrator.app.build import build

    by_task = build(file, push=push)
    tags = list(dict.fromkeys(by_task.values()))
    if as_json:
        print_json({"image": tags[0]} | ({"tasks": by_task} if len(tags) > 1 else {}))
    else:
        click.echo("\n".join(map(str, tags)))
