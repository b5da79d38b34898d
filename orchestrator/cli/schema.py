"""`bench schema`."""

from __future__ import annotations

import click

from orchestrator.cli.common import print_json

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
    from orchestrator.config.editors import benchmark_schema, file_schema, output_schema
    from orchestrator.gateway.script import Script
    from orchestrator.store.run_report import RunReport

    if kind == "report":
        print_json(output_schema(RunReport))
    else:
        print_json(benchmark_schema() if kind == "benchmark" else file_schema(Script))
