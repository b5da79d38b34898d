"""The `bench` command. Commands import what they need when called, so that --help is instant."""

from __future__ import annotations

from typing import Any

import click

from orchestrator.cli import prepare, read, run
from orchestrator.errors import BenchError

__all__ = ["main"]

BAD_INPUT = 2
INTERRUPTED = 130


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from orchestrator.interrupts import treat_as_ctrl_c
        from orchestrator.report.console import route_logs, say

        route_logs()
        treat_as_ctrl_c()
        try:
            return super().invoke(ctx)
        except BenchError as error:
            say(str(error), "error")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            say("Interrupted. Runs that had finished are stored.")
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Group,
    commands=[run.demo, run.run, prepare.check, prepare.build, read.list_baselines, read.compare],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="claude-workflow-bench")
def main() -> None:
    """Tell whether one Claude Code workflow beats another, and whether it is worth its cost.

    Start with `bench demo`, which needs no key.
    """
