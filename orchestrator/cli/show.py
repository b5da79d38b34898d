"""`bench show`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.common import json_option, print_json, results_dir_option
from orchestrator.errors import StorageError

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
    from orchestrator.report.run_view import print_run
    from orchestrator.store.attempts import read_run
    from orchestrator.store.details import read_details
    from orchestrator.store.finding import find_run
    from orchestrator.store.run_report import build_report

    folder = find_run(results_dir, run_id)
    run = read_run(folder)
    if run is None or run.termination_reason is None:
        raise StorageError(f"{folder.path.name} has not ended. If bench was killed, use --resume.")
    report = build_report(run, folder)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_run(report, read_details(folder), folder, full=full)
