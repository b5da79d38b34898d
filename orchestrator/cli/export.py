"""`bench export`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from orchestrator.cli.common import results_dir_option
from orchestrator.cli.report import OUTPUT, deliver
from orchestrator.errors import StorageError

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
    from orchestrator.report.atif import trajectory
    from orchestrator.report.console import say
    from orchestrator.store.attempts import read_run
    from orchestrator.store.finding import find_run

    folder = find_run(results_dir, run_id)
    run = read_run(folder)
    if run is None or run.termination_reason is None:
        raise StorageError(f"{folder.path.name} has not ended, so it has no transcript yet.")
    home = folder.path.resolve().parent.parent
    found, left_out = trajectory(run, folder, scripted=home.name == "scripted")
    for note in left_out:
        say(note, "warning")
    deliver(json.dumps(found, indent=1) + "\n", output)
