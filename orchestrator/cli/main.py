"""The `bench` command. Commands import what they need when called, so that --help is instant."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

import click

from orchestrator import cli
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


def _commands() -> list[click.Command]:
    """Return the commands that this package's modules export. A `main` is a program of its own."""
    names = [each.name for each in pkgutil.iter_modules(cli.__path__) if each.name != "main"]
    modules = [importlib.import_module(f"{cli.__name__}.{name}") for name in names]
    exported = [getattr(m, name) for m in modules for name in m.__all__ if name != "main"]
    return [each for each in exported if isinstance(each, click.Command)]


@click.group(
    cls=_Group,
    commands=_commands(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="claude-workflow-bench")
def main() -> None:
    """Tell whether one Claude Code workflow beats another, and whether it is worth its cost.

    Start with `bench demo`, which needs no key.
    """
