"""The two consoles: results on stdout, progress and logs on stderr."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any, NoReturn

import structlog
from rich.console import Console
from rich.text import Text

__all__ = ["console", "route_logs", "say", "text"]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {"warning": "yellow", "error": "red"}


@cache
def console(*, stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    # A pipe has no width, so nothing that goes into one is wrapped or cut.
    return Console(stderr=stderr, width=None if stream.isatty() else 1000, highlight=False)


def text(content: str, style: str = "") -> Text:
    """Return text that stays text: no markup, and no control character reaches the terminal."""
    return Text(_CONTROL.sub("\ufffd", content), style=style)


def say(message: str, level: str = "info") -> None:
    """Write a line to stderr."""
    prefix = text(f"{level}: ", _STYLES[level]) if level in _STYLES else Text()
    console(stderr=True).print(prefix + text(message), soft_wrap=True)


def route_logs() -> None:
    """Send the package's log events to stderr."""

    def emit(_: object, level: str, event: Mapping[str, Any]) -> NoReturn:
        if message := event.get("message", event["event"] if " " in event["event"] else None):
            say(message, level)
        raise structlog.DropEvent

    structlog.configure(processors=[emit])
