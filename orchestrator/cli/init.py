"""`bench init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from orchestrator.cli.output import print_line, say

__all__ = ["init"]

_FILE = "bench.yaml"
_REHEARSAL = "--task stack --task lru-cache --runs 2 --jobs 2"


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)
@click.option("--plugin", metavar="NAME", help="Which of a marketplace's plugins.")
@click.option("--force", is_flag=True, help=f"Replace an existing {_FILE}.")
def init(folder: Path, plugin: str | None, force: bool) -> None:
    """Write a first benchmark for the plugin or skill in FOLDER.

    It compares the plugin's commands, in a guessed order, with `direct` on the bundled suite.
    FOLDER is a plugin or a marketplace, by default the current folder. In a skill's folder, it
    compares runs with and without the skill. In any other repository, use `bench mine`.

    \b
    Examples:
      bench init
      bench init ../marketplace --plugin spec-first
    """
    from orchestrator.app.init import init

    file = folder / _FILE
    starter = init(file, plugin, force=force)
    for warning in starter.warnings:
        say(warning, "warning")
    change_folder = "" if folder.samefile(".") else f"  cd {shlex.quote(str(folder))}\n"
    content = "which compares runs with and without the skill."
    if starter.steps:
        content = f"with these phases: {', '.join(starter.steps)}. Check their order."
    rehearsal = "--runs 1" if starter.has_own_tasks else _REHEARSAL
    chosen = "" if starter.has_own_tasks else " --tag hard"
    message = f"""\
Wrote {file}, {content}

Rehearse with a scripted model, which needs no key and costs nothing:
{change_folder}\
  bench check {_FILE}
  bench run {_FILE} --model-script bundled {rehearsal}
  bench compare {_FILE}
  bench report {_FILE}

Then measure, with ANTHROPIC_API_KEY set and a limit on the spending:
  bench run {_FILE}{chosen} --runs 2 --jobs 2 --max-cost 50"""
    print_line(message)
