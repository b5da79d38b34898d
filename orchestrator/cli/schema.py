"""`bench schema`."""

from __future__ import annotations

import click

from orchestrator.cli.output import (
    print_json,
)

__all__ = ["schema"]


@click.command()
@click.argument("kind", type=click.Choice(["benchmark", "script", "report"]), default="benchmark")
def schema(kind: str) -> None:
    """Print the JSON Schema of a kind of file.

    The kinds are a benchmark file (the default), a model script and a run's report. An editor
    with the YAML language server finds a schema by a comment at the top of the file.

    \b
    Example:
      bench schema > bench.schema.json
      # yaml-language-server: $schema=bench.schema.json
    """
    from orchestrator.app.schema import schema

    print_json(schema(kind))
