"""Where bench's log events go: to the user, and into the debug log of a batch.

Modules log with `structlog.get_logger(__name__)`. An event with a `message` field is meant for the
user. The others are for finding faults.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn
from urllib.parse import unquote

import structlog
from structlog.processors import LogfmtRenderer, TimeStamper, add_log_level, format_exc_info
from structlog.typing import EventDict

__all__ = [
    "Event",
    "Handler",
    "forwarder",
    "handled_by",
    "redact",
    "render",
    "routed_to",
    "without_secrets",
]

Event = Mapping[str, Any]
Handler = Callable[[Event], None]

_OUR_PACKAGES = ("orchestrator.", "claude_workflow_bench.")
_FIRST_FIELDS = ["timestamp", "level", "event", "run_id", "phase", "attempt"]
_LOGFMT = LogfmtRenderer(key_order=_FIRST_FIELDS, drop_missing=True, bool_as_flag=False)
_EVERY_LEVEL = structlog.make_filtering_bound_logger(0)

_SECRET_VARIABLE = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|TOKEN_BEDROCK)$", re.IGNORECASE
)
_SECRET_HEADER = re.compile(r"key|token|secret|password|auth|cookie", re.IGNORECASE)
_PASSWORD_IN_VARIABLE = re.compile(r"(?:\w+://)?[^:/\s]*:(?!//)(\S+)@")
_SECRET_IN_TEXT = re.compile(
    r"""(?<=://)[^/\s]+(?=@)                    # a URL's user and password
    | (?:(?<=token=)|(?<=password=))[^&\s'"]+   # a URL's query
    | (?:(?<=Bearer\ )|(?<=Basic\ ))[\w.~+/=-]{12,}   # an Authorization header""",
    re.VERBOSE,
)
_SHORTEST_SECRET = 6
"""Replacing a shorter value wherever it occurs would garble ordinary words."""
_LONG_HEADER_VALUE = 16
"""A custom header's value of this length counts as a secret, whatever the header's name."""

_handlers: list[Handler] = []


class _OurLogger(NamedTuple):
    name: str


@contextmanager
def routed_to(handler: Handler) -> Iterator[None]:
    """Send bench's events to `handler`, and restore structlog's configuration afterwards.

    structlog has one configuration for the whole process. A program that calls bench shares it, so
    that program's own loggers are still made as it configured them.
    """
    was_configured, theirs = structlog.is_configured(), structlog.get_config()

    def make_logger(*args: Any) -> Any:
        ours = args and str(args[0]).startswith(_OUR_PACKAGES)
        return _OurLogger(args[0]) if ours else theirs["logger_factory"](*args)

    def wrap(logger: Any, processors: Any, context: Any) -> Any:
        if isinstance(logger, _OurLogger):
            return _EVERY_LEVEL(logger, _PROCESSORS, context)  # type: ignore[call-arg]
        return theirs["wrapper_class"](logger, processors=processors, context=context)

    structlog.configure(logger_factory=make_logger, wrapper_class=wrap)  # type: ignore[arg-type]
    try:
        with handled_by(handler):
            yield
    finally:
        if was_configured:
            structlog.configure(**theirs)
        else:
            structlog.reset_defaults()


@contextmanager
def handled_by(handler: Handler) -> Iterator[None]:
    """Give the events that `routed_to` collects to one more handler."""
    _handlers.append(handler)
    try:
        yield
    finally:
        _handlers.remove(handler)


def forwarder() -> Handler:
    """Return a handler that passes events to structlog as it is configured now."""
    config = structlog.get_config()

    def forward(event: Event) -> None:
        fields = {key: _redact_value(value) for key, value in event.items()}
        del fields["timestamp"]
        logger = config["wrapper_class"](
            config["logger_factory"](fields.pop("logger")),
            processors=config["processors"],
            context=config["context_class"](),
        )
        getattr(logger, fields.pop("level"))(fields.pop("event"), **fields)

    return forward


def render(event: Event) -> str:
    """Return an event as one line of `key=value`, followed by its traceback, with no credential."""
    fields = {key: redact(str(value)) for key, value in event.items()}
    traceback = fields.pop("exception", "")
    return f"{_LOGFMT(None, '', fields)}\n{traceback}".rstrip()


def redact(text: str) -> str:
    """Return `text` without the environment's keys, tokens and passwords, or any in a URL."""
    return _SECRET_IN_TEXT.sub("[credential]", without_secrets(text))


def without_secrets(text: str) -> str:
    """Return `text` without the environment's keys, tokens and passwords, and otherwise whole."""
    for secret in sorted(_secrets(), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[credential]")
    return text


def _redact_value(value: object) -> Any:
    """Return the value itself if it holds no credential, and otherwise its redacted text."""
    redacted = redact(str(value))
    return value if redacted == str(value) else redacted


def _secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name):
            yield value.strip()
        elif password := _PASSWORD_IN_VARIABLE.match(value):
            yield from (password[1], unquote(password[1]), password[0])
    for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
        name, _, value = map(str.strip, line.partition(":"))
        if _SECRET_HEADER.search(name) or len(value) >= _LONG_HEADER_VALUE:
            yield from (value, value.removeprefix("Bearer "))


def _dispatch(logger: _OurLogger, _: str, event: EventDict) -> NoReturn:
    for handler in tuple(_handlers):
        handler({**event, "logger": logger.name})
    raise structlog.DropEvent


_PROCESSORS = [
    structlog.contextvars.merge_contextvars,
    add_log_level,
    TimeStamper(fmt="iso"),
    format_exc_info,
    _dispatch,
]
