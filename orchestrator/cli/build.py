"""`bench build`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import FILE, json_option, load, print_json

__all__ = ["build"]


@click.command()
@click.argument("file", type=FILE, required=False)
@json_option
def build(file: Path | None, as_json: bool) -> None:
    """Build the image, unless it is there, and print its tag.

    With FILE, the image includes that benchmark's `sandbox.setup`.
    """
    from orchestrator.config.sandbox import SandboxSettings
    from orchestrator.engines.docker import DockerEngine

    tag = DockerEngine(load(file).sandbox if file else SandboxSettings()).prepare()
    if as_json:
        print_json({"image": tag})
    else:
        click.echo(tag)
