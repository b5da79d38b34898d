"""The `bench` command. Commands import what they need when called, so that --help is instant."""

from __future__ import annotations

import atexit
import functools
import gc
import importlib
import os
import pkgutil
from collections.abc import Callable
from typing import Any

import click

from orchestrator import cli
from orchestrator.cli.completion import offer_names
from orchestrator.cli.streams import outlive_readers
from orchestrator.errors import BenchError

__all__ = ["main"]

BAD_INPUT = 2
INTERRUPTED = 130


class _Group(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        outlive_readers()
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Before the work began. click would exit with 1.
            ctx.exit(INTERRUPTED)


def _guarded(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Set the process up for a command's work, which its --help does not need."""

    @functools.wraps(callback)
    def guarded(*args: Any, **options: Any) -> Any:
        import traceback

        from orchestrator.interrupts import treat_as_ctrl_c
        from orchestrator.report.console import route_logs, say

        gc.set_threshold(100_000)  # At the default, collecting takes a tenth of the start-up.
        atexit.register(gc.freeze)  # Or Python spends a third of a second on a last collection.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads only slow numpy's import.
        route_logs()
        treat_as_ctrl_c()
        try:
            return callback(*args, **options)
        except BenchError as error:
            say(str(error), "error")
            raise SystemExit(BAD_INPUT) from None
        except KeyboardInterrupt:
            say("Interrupted. Runs that had finished are stored.")
            raise SystemExit(INTERRUPTED) from None
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:  # Python and click would exit with 1, which means a regression.
            known = isinstance(error, OSError | click.Abort)
            say(str(error) or "Aborted." if known else traceback.format_exc().strip(), "error")
            raise SystemExit(BAD_INPUT) from None

    return guarded


def _commands() -> list[click.Command]:
    """Return the commands that this package's modules export. A `main` is a program of its own."""
    names = [each.name for each in pkgutil.iter_modules(cli.__path__) if each.name != "main"]
    modules = [importlib.import_module(f"{cli.__name__}.{name}") for name in names]
    exported = [getattr(m, name) for m in modules for name in m.__all__ if name != "main"]
    commands = [each for each in exported if isinstance(each, click.Command)]
    for command in commands:
        command.callback = command.callback and _guarded(command.callback)
        offer_names(command)
    return commands


@click.group(
    cls=_Group,
    commands=_commands(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="claude-workflow-bench")
def main() -> None:
    """Tell whether one Claude Code workflow beats another, and whether it is worth its cost.

    \b
    Examples:
      bench demo                 # needs no key
      bench init                 # in a plugin
      bench run bench.yaml --runs 3
      bench compare bench.yaml
      bench run --help
    """
