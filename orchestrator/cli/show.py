"""`bench show`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    json_option,
    results_dir_option,
)
from orchestrator.cli.output import (
    print_json,
)

__all__ = ["show"]


@click.command()
@click.argument("run_id")
@click.option("--full", is_flag=True, help="Cut no text short, and show every tool's result.")
@results_dir_option
@json_option
def show(run_id: str, full: bool, results_dir: Path, as_json: bool) -> None:
    """Show one run: how it ended, what it cost, and its conversation.

    RUN_ID may be a part of the id, or the run's folder.

    Example: bench show direct-v1.0.0-3fa2
    """
    from orchestrator.app.show import show
    from orchestrator.report.run_view import print_run

    report, details, folder = show(results_dir, run_id)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_run(report, details, folder, full=full)
