"""Turning a command's log events, errors and interrupts into messages and exit codes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import click
from structlog import get_logger

from orchestrator import logs
from orchestrator.cli.output import BAD_INPUT, INTERRUPTED
from orchestrator.errors import BenchError
from orchestrator.interrupts import treat_as_ctrl_c
from orchestrator.report.console import say, show_event

__all__ = ["reporting_failures"]

log = get_logger(__name__)


@contextmanager
def reporting_failures(*, verbose: bool) -> Iterator[None]:
    """Show log events, and exit with a message on any error.

    No error may get through: Python and click would exit with 1, which means a regression.
    """
    with logs.routed_to(partial(show_event, verbose=verbose)):
        treat_as_ctrl_c()
        try:
            yield
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            say("Interrupted. Runs that had finished are stored.")
            raise SystemExit(INTERRUPTED) from None
        except Exception as error:
            log.debug("command_failed", exc_info=True)
            say(_explain(error), "error")
            raise SystemExit(BAD_INPUT) from None


def _explain(error: Exception) -> str:
    if isinstance(error, BenchError):
        return logs.without_secrets(str(error))  # It may quote a tool such as pip or apt.
    notes = getattr(error, "__notes__", [])  # A batch names its debug log in a note.
    if isinstance(error, OSError):
        lines = [str(error), *notes]
    else:
        advice = notes or ["For the traceback, run the command again as `bench --verbose ...`."]
        lines = [f"bench failed unexpectedly, with {type(error).__name__}: {error}", *advice]
    return logs.redact("\n".join(lines))
