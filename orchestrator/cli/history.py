"""`bench history` and `bench prune`."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click

from orchestrator.cli.common import (
    FILE,
    json_option,
    print_json,
    results_dir_option,
    scripted_option,
)
from orchestrator.cli.read import nothing_stored, open_stored
from orchestrator.errors import ConfigError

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
    from orchestrator.analysis.comparison import SCRIPTED
    from orchestrator.analysis.trend import trends
    from orchestrator.config.document import nearest
    from orchestrator.report.history import print_trend
    from orchestrator.store.history import read_history

    benchmark, results, baselines = open_stored(file, results_dir, scripted)
    entries = read_history(results, baselines)
    known = sorted({entry.workflow for entry in entries})
    for name in (name for name in workflows if known and name not in known):
        raise ConfigError(f"--workflow: `{name}` has no history. {nearest(name, known)}")
    found = trends([each for each in entries if each.workflow in (workflows or known)], last)
    if as_json:
        dumped = [trend.model_dump() for trend in found]
        print_json({"benchmark": benchmark.name, "scripted": results.scripted, "workflows": dumped})
        return
    for trend in found:
        print_trend(trend)
    if not found or results.scripted:
        click.echo(SCRIPTED if found else nothing_stored(results))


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
    from orchestrator.analysis.matching import require_key
    from orchestrator.report.console import say
    from orchestrator.report.removals import as_data, print_removals, removal_sentence
    from orchestrator.store import prune as pruning
    from orchestrator.store.batches import unfinished_batches

    _, results, baselines = open_stored(file, results_dir, scripted)
    for key in keys:
        require_key("--baseline", key, baselines)
    for path in unfinished_batches(results):
        say(f"An unfinished batch keeps its runs. `run --resume` ends it, as does removing {path}")
    remove = partial(pruning.prune, results, keep, keys=keys or None, files_only=files_only)
    if as_json:
        runs = as_data(remove(dry_run=dry_run))
        print_json({"dry_run": dry_run, "files_only": files_only, "runs": runs})
        return
    removals = remove(dry_run=True)
    print_removals(removals)
    removals = removals if dry_run else remove()
    click.echo(removal_sentence(removals, files_only=files_only, dry_run=dry_run))
