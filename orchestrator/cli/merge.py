"""`bench merge`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import FILE, json_option, results_dir_option
from orchestrator.cli.output import print_json, print_line

__all__ = ["merge"]

_EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=FILE)
@click.argument("folders", metavar="[RESULTS_DIR]...", type=_EXISTING_FOLDER, nargs=-1)
@results_dir_option
@json_option
def merge(file: Path, folders: tuple[Path, ...], results_dir: Path, as_json: bool) -> None:
    """Resolve git's conflicts in the results, and take in other folders of results.

    Every run is kept and counts once, so it is safe to repeat.

    \b
    Examples:
      bench merge bench.yaml
      bench merge bench.yaml shard-1/results shard-2/results
    """
    from orchestrator.app.merge import merge
    from orchestrator.units import counted

    merged = merge(file, folders, results_dir)
    if as_json:
        print_json(merged.model_dump())
        return
    for each in merged.baselines:
        label = " (scripted)" if each.scripted else ""
        print_line(f"{each.key}{label}: {counted(each.runs, 'run')}, {each.added} of them new.")
    if merged.folders:
        print_line(f"Copied the folders of {counted(merged.folders, 'run')}.")
    if merged.resolved:
        files = counted(len(merged.resolved), "file")
        print_line(f"Resolved and staged {files}. Finish git's merge or rebase as usual.")
    if not (merged.baselines or merged.folders or merged.resolved):
        print_line("There is nothing to merge.")
