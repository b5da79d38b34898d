"""`bench mine`."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from pathlib import Path

import click

from orchestrator.cli.options import FILE, POSITIVE, json_option
from orchestrator.cli.output import INTERRUPTED, print_json, say
from orchestrator.errors import ConfigError

__all__ = ["mine"]


def _read_since(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    """Return a date for git, which would take any text that it cannot read for the present."""
    if given is None or re.fullmatch(r"\d+[ .](day|week|month|year)s?([ .]ago)?", given.strip()):
        return given
    with suppress(ValueError):
        return f"{date.fromisoformat(given.strip()[:10])} {given.strip()[11:] or '00:00'}"
    raise click.BadParameter(f"`{given}` is no date. Write it like 2025-01-31 or '6 months ago'.")


@click.command()
@click.argument("repo", default=".")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="Stop at this many of the newest tasks. Those that the file has already count.",
)
@click.option(
    "--since", metavar="DATE", callback=_read_since, help="Only commits from this date on."
)
@click.option("--test-command", metavar="CMD", help="The shell command that runs the tests.")
@click.option(
    "--report", metavar="R", help="The JUnit XML file that it writes, or go, tap or libtest."
)
@click.option(
    "--setup", metavar="CMD", multiple=True, help="An install step, in place of ours. Repeatable."
)
@click.option("--image", metavar="I", help="An image that has the toolchain.")
@click.option(
    "--dockerfile",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Dockerfile, in place of --image.",
)
@click.option("--no-model", is_flag=True, help="Use the commits' messages as prompts.")
@click.option("--max-cost", metavar="USD", type=POSITIVE, help="The most to spend on prompts.")
@click.option(
    "--jobs", type=click.IntRange(min=1), default=2, show_default=True, help="Commits at once."
)
@click.option(
    "--output", type=FILE, default="bench.yaml", show_default=True, help="The file to write."
)
@json_option
def mine(
    repo: str,
    count: int,
    since: str | None,
    test_command: str | None,
    report: str | None,
    setup: tuple[str, ...],
    image: str | None,
    dockerfile: Path | None,
    no_model: bool,
    max_cost: float | None,
    jobs: int,
    output: Path,
    as_json: bool,
) -> None:
    """Turn the history of REPO into a benchmark file.

    A commit that changes source and tests becomes a task if, in containers, its tests fail before
    it and pass after it. REPO is a folder or a URL, by default the current folder. Run the command
    again to continue after an interruption, or to add new commits. Your edits to the file are kept.

    \b
    Examples:
      bench mine --no-model --count 10
      bench mine ../shop --since 2025-01-01 --max-cost 2
      bench mine --test-command 'make test' --report report.xml --image gcc:14
    """
    from orchestrator.app.mine import MineOptions, mine
    from orchestrator.cli.mine_view import (
        explain_no_tasks,
        print_summary,
        progress_bar,
        summary_as_json,
    )

    if output.suffix.lower() == ".json":
        raise ConfigError(f"The file is YAML, so name it like {output.with_suffix('.yaml')}.")
    if image and dockerfile:
        raise ConfigError("Choose --image or --dockerfile, not both.")
    given = {"command": test_command, "report": report, "image": image, "dockerfile": dockerfile}
    flags: dict[str, object] = {part: value for part, value in given.items() if value}
    if setup:
        flags["setup"] = tuple(step for step in setup if step.strip())
    options = MineOptions(output, count, jobs, since, not no_model, max_cost, flags)
    try:
        with progress_bar(count) as on_verdict:
            mined = mine(repo, options, on_verdict)
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again: no finished work is repeated.")
        raise SystemExit(INTERRUPTED) from None
    print_summary(mined, output, to_stderr=as_json)
    if as_json:
        print_json(summary_as_json(mined, output))
    if not mined.benchmark:
        raise ConfigError(explain_no_tasks(mined.findings, since))
