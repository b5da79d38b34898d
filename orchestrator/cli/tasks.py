"""`bench tasks`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import FILE, json_option, results_dir_option, scripted_option
from orchestrator.cli.output import print_json
from orchestrator.cli.stored import read_stored

__all__ = ["tasks"]


@click.command()
@click.argument("file", type=FILE)
@results_dir_option
@scripted_option
@json_option
def tasks(file: Path, results_dir: Path, scripted: bool, as_json: bool) -> None:
    """Show which tasks tell workflows apart, and what each costs.

    Example: bench tasks bench.yaml
    """
    from orchestrator.app.tasks import tasks
    from orchestrator.report.task_health import print_task_health

    report = tasks(read_stored(file, results_dir, scripted))
    if as_json:
        print_json(report.model_dump())
    else:
        print_task_health(report)
