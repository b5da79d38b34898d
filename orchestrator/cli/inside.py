"""`bench shell` and `bench checkout`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from orchestrator.cli.options import FILE, FOLDER, engine_options, results_dir_option
from orchestrator.cli.output import print_line

__all__ = ["checkout", "shell"]

_file_option = click.option(
    "--file", type=FILE, help="The run's benchmark file. Default: the one that made the results."
)


@click.command()
@click.argument("run_id")
@click.argument("command", metavar="[-- COMMAND]", nargs=-1)
@click.option("--start", is_flag=True, help="The files as the Worker found them.")
@_file_option
@engine_options
@results_dir_option
def shell(
    run_id: str,
    command: tuple[str, ...],
    start: bool,
    file: Path | None,
    engine: str | None,
    results_dir: Path,
) -> None:
    """Open a shell in a fresh container, with a run's work as the Worker left it.

    There, `check` runs the task's checks. The exit code is the shell's or the command's.

    \b
    Examples:
      bench shell direct-v1.0.0-3fa2
      bench shell direct-v1.0.0-3fa2 -- check
    """
    from orchestrator.app.inside import open_run, shell
    from orchestrator.cli.terminal import UserTerminal

    stored = open_run(results_dir, run_id, file, engine)
    terminal = UserTerminal(f"the files as the Worker {'found' if start else 'left'} them")
    raise SystemExit(shell(stored, command, terminal, start=start))


@click.command()
@click.argument("run_id")
@click.argument("folder", metavar="DIR", type=FOLDER)
@_file_option
@engine_options
@results_dir_option
def checkout(
    run_id: str, folder: Path, file: Path | None, engine: str | None, results_dir: Path
) -> None:
    """Write a run's work to a new git repository, with the Worker's change uncommitted.

    Example: bench checkout direct-v1.0.0-3fa2 ../that-run
    """
    from orchestrator.app.inside import checkout, open_run

    checkout(open_run(results_dir, run_id, file, engine), folder)
    status = shlex.join(["git", "-C", str(folder), "status"])
    print_line(f"Wrote the work to {folder}. `{status}` lists the Worker's change.")
