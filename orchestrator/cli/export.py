"""`bench export`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    OUTPUT,
    results_dir_option,
)
from orchestrator.cli.output import (
    print_document,
)

__all__ = ["export"]


@click.command()
@click.argument("run_id")
@click.option("--output", "-o", type=OUTPUT, default="-", help="The file. Default: stdout.")
@results_dir_option
def export(run_id: str, output: Path, results_dir: Path) -> None:
    """Write one run's conversation as an ATIF v1.8 trajectory, subagents included.

    RUN_ID may be a part of the id, or the run's folder.

    Example: bench export direct-v1.0.0-3fa2 --output trajectory.json
    """
    from orchestrator.app.export import export

    print_document(export(results_dir, run_id), output)
