"""The two consoles: results on stdout, progress and logs on stderr."""

from __future__ import annotations

import io
import re
import sys
from functools import cache

from rich.console import Console
from rich.text import Text

from orchestrator import logs

__all__ = ["console", "say", "show_event", "text"]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#(vso|teamcity)?\[)", re.MULTILINE | re.IGNORECASE)
"""The first character of a CI server's command, such as `::error::`. A space then disarms it."""
_STYLES = {"warning": "yellow", "error": "red"}


@cache
def console(*, stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    # A pipe has no width, so nothing that goes into one is wrapped or cut.
    return Console(stderr=stderr, width=None if stream.isatty() else 1000, highlight=False)


def text(content: str, style: str = "") -> Text:
    """Return `content` as plain text, which neither rich, a terminal nor a CI server acts on."""
    return Text(_CI_COMMAND.sub(r"\g<0> ", _CONTROL.sub("\ufffd", content)), style=style)


def say(message: str, level: str = "info") -> None:
    """Write a line to stderr."""
    prefix = text(f"{level}: ", _STYLES[level]) if level in _STYLES else Text()
    console(stderr=True).print(prefix + text(message), soft_wrap=True)


def show_event(event: logs.Event, *, verbose: bool = False) -> None:
    """Show a log event's message, if it has one. With `verbose`, first show the whole event."""
    if verbose:
        say(logs.render(event))
    if message := event.get("message"):
        say(message, event["level"])
