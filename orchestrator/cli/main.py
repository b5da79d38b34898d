"""The `bench` command. Each subcommand imports its use case when called, so --help stays fast."""

from __future__ import annotations

import atexit
import functools
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

import click

from orchestrator.cli.ablate import ablate
from orchestrator.cli.build import build
from orchestrator.cli.check import check
from orchestrator.cli.clean import clean
from orchestrator.cli.compare import compare, list_baselines
from orchestrator.cli.completion import complete_names, completion
from orchestrator.cli.doctor import doctor
from orchestrator.cli.export import export
from orchestrator.cli.gate import gate
from orchestrator.cli.history import history, prune
from orchestrator.cli.init import init
from orchestrator.cli.inside import checkout, shell
from orchestrator.cli.merge import merge
from orchestrator.cli.mine import mine
from orchestrator.cli.output import BAD_INPUT, INTERRUPTED
from orchestrator.cli.report import report
from orchestrator.cli.rescore import rescore
from orchestrator.cli.run import demo, run
from orchestrator.cli.schema import schema
from orchestrator.cli.show import show
from orchestrator.cli.streams import ignore_broken_pipes
from orchestrator.cli.submit import submit
from orchestrator.cli.tasks import tasks
from orchestrator.errors import NEEDS_WSL

__all__ = ["main"]

_COMMANDS = [
    ablate,
    build,
    check,
    checkout,
    clean,
    compare,
    completion,
    demo,
    doctor,
    export,
    gate,
    history,
    init,
    list_baselines,
    mine,
    merge,
    prune,
    report,
    rescore,
    run,
    schema,
    shell,
    show,
    submit,
    tasks,
]


class _Group(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        if sys.platform == "win32":
            click.echo(f"error: {NEEDS_WSL}", err=True)
            raise SystemExit(BAD_INPUT)
        ignore_broken_pipes()
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # This one came before the work began. click would exit with 1.
            ctx.exit(INTERRUPTED)

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.callback = cmd.callback and _with_process_setup(cmd.callback)
        complete_names(cmd)
        super().add_command(cmd, name)


def _with_process_setup(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a command in the set-up that its work needs and its --help does not."""

    @functools.wraps(callback)
    def wrapped(**options: Any) -> Any:
        gc.set_threshold(100_000)  # At the default, collecting takes a tenth of the start-up.
        atexit.register(gc.freeze)  # Or Python spends a third of a second on a last collection.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads only slow numpy's import.
        from orchestrator.cli.failures import reporting_failures

        with reporting_failures(verbose=click.get_current_context().find_root().params["verbose"]):
            return callback(**options)

    return wrapped


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--verbose", is_flag=True, help="Show every log event, on stderr.")
@click.version_option(package_name="claude-workflow-bench")
def main(verbose: bool) -> None:
    """Tell whether one Claude Code workflow beats another, and whether it is worth its cost.

    \b
    Examples:
      bench demo                 # needs no key
      bench mine                 # in a repository
      bench init                 # in a plugin
      bench run bench.yaml --runs 3
      bench compare bench.yaml
      bench run --help
    """


for _command in _COMMANDS:
    main.add_command(_command)
