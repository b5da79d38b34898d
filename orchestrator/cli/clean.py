"""`bench clean`."""

from __future__ import annotations

import click

from orchestrator.cli.options import (
    engine_options,
    json_option,
)
from orchestrator.cli.output import (
    print_json,
    print_line,
    say,
)
from orchestrator.errors import BenchError

__all__ = ["clean"]


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@click.option("--images", is_flag=True, help="Also remove idle images, but for the default one.")
@click.option("--cache", is_flag=True, help="Also remove the cached repositories.")
@engine_options
@json_option
def clean(dry_run: bool, images: bool, cache: bool, engine: str | None, as_json: bool) -> None:
    """Remove the containers, pods, volumes, snapshots and folders that a killed bench left.

    What a live batch, another user or another machine made stays. A leftover may hold paid work,
    so finish an interrupted batch with `bench run --resume` first.

    Example: bench clean --dry-run
    """
    from orchestrator.app.clean import clean

    cleanup = clean(engine, images=images, cache=cache, dry_run=dry_run)
    removed = cleanup.removed
    if as_json:
        rows = [{"kind": each.kind, "name": each.name, "run_id": each.run_id} for each in removed]
        print_json({"dry_run": dry_run, "leftovers": rows})
    else:
        for each in removed:
            print_line(f"{each.kind:10} {each.name} {each.run_id or ''}".rstrip())
        say(f"{'Would remove' if dry_run else 'Removed'} {len(removed)} leftover(s).")
        if dry_run and any(each.run_id for each in removed):
            say("A run's leftovers may hold paid work. `bench run --resume` fetches it.")
    if cleanup.problems:
        raise BenchError("\n".join(cleanup.problems))
