"""`bench history` and `bench prune`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    FILE,
    json_option,
    results_dir_option,
    scripted_option,
)
from orchestrator.cli.output import (
    print_json,
)
from orchestrator.cli.stored import read_stored

__all__ = ["history", "prune"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", "workflows", multiple=True, help="Only this one. Repeatable.")
@click.option(
    "--last", type=click.IntRange(min=1), default=20, show_default=True, help="Batches to show."
)
@results_dir_option
@scripted_option
@json_option
def history(
    file: Path,
    workflows: tuple[str, ...],
    last: int,
    results_dir: Path,
    scripted: bool,
    as_json: bool,
) -> None:
    """Show each workflow's batches over time, and flag drops.

    Example: bench history bench.yaml --workflow spec-first
    """
    from orchestrator.analysis.notes import SCRIPTED_NOTICE
    from orchestrator.app.history import history
    from orchestrator.report.history import print_trend

    stored = read_stored(file, results_dir, scripted)
    trends, scripted = history(stored, workflows, last), stored.results.scripted
    if as_json:
        rows = [trend.model_dump() for trend in trends]
        print_json({"benchmark": stored.benchmark.name, "scripted": scripted, "workflows": rows})
        return
    for trend in trends:
        print_trend(trend)
    if not trends:
        click.echo(stored.no_baselines_message())
    elif scripted:
        click.echo(SCRIPTED_NOTICE)


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--keep", type=click.IntRange(min=0), required=True, help="Newest runs to keep of each task."
)
@click.option("--baseline", "keys", metavar="KEY", multiple=True, help="Only this one. Repeatable.")
@click.option("--files-only", is_flag=True, help="Keep the runs; drop archives and transcripts.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@results_dir_option
@scripted_option
@json_option
def prune(
    file: Path,
    keep: int,
    keys: tuple[str, ...],
    files_only: bool,
    dry_run: bool,
    results_dir: Path,
    scripted: bool,
    as_json: bool,
) -> None:
    """Remove old runs from the baselines, or only their bulky files.

    Example: bench prune bench.yaml --keep 20 --dry-run
    """
    from orchestrator.app.prune import prune
    from orchestrator.report.removals import as_data, print_removals, removal_sentence

    stored = read_stored(file, results_dir, scripted)
    preview = None if as_json else print_removals
    removals = prune(
        stored, keep, keys=keys, files_only=files_only, dry_run=dry_run, preview=preview
    )
    if as_json:
        print_json({"dry_run": dry_run, "files_only": files_only, "runs": as_data(removals)})
    else:
        click.echo(removal_sentence(removals, files_only=files_only, dry_run=dry_run))
