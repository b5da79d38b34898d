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
@click.option("--follow", is_flag=True, help="Show a running run as it goes, until it ends.")
@results_dir_option
@json_option
def show(run_id: str, full: bool, follow: bool, results_dir: Path, as_json: bool) -> None:
    """Show one run: how it ended, what it cost, and its conversation.

    RUN_ID may be a part of the id, or the run's folder.

    Example: bench show direct-v1.0.0-3fa2
    """
    from orchestrator.app import show as app
    from orchestrator.report.run_view import print_event, print_run

    for event in app.follow(results_dir, run_id) if follow else ():
        if not as_json:
            print_event(event, full=full)
    shown = app.show(results_dir, run_id)
    if as_json:
        print_json(shown.report.model_dump(mode="json"))
    else:
        print_run(shown, full=full, conversation=not follow)
