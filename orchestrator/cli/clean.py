"""`bench clean`."""

from __future__ import annotations

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from orchestrator.engines.base import Leftover

__all__ = ["clean"]


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@click.option("--images", is_flag=True, help="Also remove idle images, but for the default one.")
@click.option("--cache", is_flag=True, help="Also remove cached repositories and SDK releases.")
@click.option("--force", is_flag=True, help="Also remove paid work that was never fetched.")
@engine_options
@json_option
def clean(
    dry_run: bool, images: bool, cache: bool, force: bool, engine: str | None, as_json: bool
) -> None:
    """Remove the containers, pods, volumes, snapshots and folders that a killed bench left.

    What a live batch, another user or another machine made stays. So does finished work that
    was never fetched, which `bench run --resume` recovers.

    Example: bench clean --dry-run
    """
    from orchestrator.app.clean import clean

    cleanup = clean(engine, images=images, cache=cache, force=force, dry_run=dry_run)
    removed = cleanup.removed
    if as_json:
        kept = [_row(each) | {"dir": str(folder.path)} for each, folder in cleanup.kept]
        print_json({"dry_run": dry_run, "leftovers": list(map(_row, removed)), "kept": kept})
    else:
        for each in removed:
            print_line(f"{each.kind:10} {each.name} {each.run_id or ''}".rstrip())
        say(f"{'Would remove' if dry_run else 'Removed'} {len(removed)} leftover(s).")
    for each, folder in cleanup.kept:
        say(f"Kept the {each.kind} {each.name}: it holds paid work of {folder.path}.")
    if cleanup.kept:
        say(
            "To recover the work, repeat its `bench run` command with --resume."
            " To give it up, use `bench clean --force`."
        )
    if cleanup.problems:
        raise BenchError("\n".join(cleanup.problems))


def _row(leftover: Leftover) -> dict[str, str | None]:
    return {"kind": leftover.kind, "name": leftover.name, "run_id": leftover.run_id}
