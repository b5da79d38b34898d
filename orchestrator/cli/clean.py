"""`bench clean`."""

from __future__ import annotations

from functools import partial

import click

from orchestrator.cli.common import engine_options, json_option, print_json
from orchestrator.errors import BenchError, EngineError

__all__ = ["clean"]


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@click.option("--images", is_flag=True, help="Also remove idle images, but for the default one.")
@click.option("--cache", is_flag=True, help="Also remove the cached repositories.")
@engine_options
@json_option
def clean(
    dry_run: bool,
    images: bool,
    cache: bool,
    engine: str | None,
    isolated: bool,
    local: bool,
    as_json: bool,
) -> None:
    """Remove the containers, pods, volumes, snapshots and folders that a killed bench left.

    What a live batch, another user or another machine made stays. A leftover may hold paid work,
    so finish an interrupted batch with `bench run --resume` first.

    Example: bench clean --dry-run
    """
    from orchestrator import folders
    from orchestrator.config.sandbox import SandboxSettings
    from orchestrator.engines.base import Leftover
    from orchestrator.engines.choice import Engines, engine_name
    from orchestrator.report.console import console, say, text

    engines = Engines(engine_name(engine, isolated=isolated, local=local))
    found: list[Leftover] = []
    problems, gone = [], []
    try:
        found += engines.connect(SandboxSettings()).leftovers(images=images)
    except EngineError as error:
        problems.append(f"{error}\nWith --local, only folders are cleaned.")
    repositories = folders.cache_path("repositories")
    paths = dict.fromkeys([*folders.abandoned(), *folders.abandoned(repositories)], "folder")
    if cache and folders.is_free(repositories):
        paths |= dict.fromkeys(sorted(repositories.iterdir()), "cache")
    elif cache and repositories.exists():
        say("A live batch uses the cached repositories, so they stay.")
    found += [
        Leftover(k, str(path), None, partial(folders.purge, path)) for path, k in paths.items()
    ]
    for each in found:
        try:
            if not dry_run:
                each.remove()
            gone.append({"kind": each.kind, "name": each.name, "run_id": each.run_id})
        except BenchError as error:
            problems.append(str(error))
    if as_json:
        print_json({"dry_run": dry_run, "leftovers": gone})
    else:
        for row in gone:
            line = f"{row['kind']:10} {row['name']} {row['run_id'] or ''}".rstrip()
            console(stderr=False).print(text(line), soft_wrap=True)
        say(f"{'Would remove' if dry_run else 'Removed'} {len(gone)} leftover(s).")
        if dry_run and any(row["run_id"] for row in gone):
            say("A run's leftovers may hold paid work. `bench run --resume` fetches it.")
    if problems:
        raise BenchError("\n".join(problems))
