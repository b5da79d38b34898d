"""Turning a phase's prompt template into the text that the Worker gets."""

from __future__ import annotations

import re

from sandbox.contract import PROMPT_PLACEHOLDERS

__all__ = ["command_of", "render"]

_NAMES = "|".join(PROMPT_PLACEHOLDERS)
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_NAMES})\s*\}}\}}|(?<!\$)\{{({_NAMES})\}}")
_COMMAND = re.compile(r"/([^\s/{]+)(?:\s|$)")


def command_of(template: str) -> str | None:
    """Return the slash command that a template starts with."""
    match = _COMMAND.match(template.lstrip())
    return match[1] if match else None


def render(template: str, task: str, previous_result: str) -> str:
    """Fill in the placeholders, in one pass, so that braces in the values stay as they are."""
    values = {"prompt": task, "task": task, "previous_result": previous_result}
    text = _PLACEHOLDER.sub(lambda match: values[match[1] or match[2]], template.lstrip())
    # Only the workflow may give commands: a task that starts with `/clear` is text.
    return f" {text}" if text.startswith("/") and not command_of(template) else text
