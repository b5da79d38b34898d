"""Renders a phase's prompt template, and inspects the slash command that it starts with."""

from __future__ import annotations

import glob
import re
from collections.abc import Collection
from pathlib import Path

from sandbox.contract import PROMPT_PLACEHOLDERS

__all__ = ["as_known_command", "command_of", "render", "shell_lines"]

_NAMES = "|".join(PROMPT_PLACEHOLDERS)
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_NAMES})\s*\}}\}}|(?<!\$)\{{({_NAMES})\}}")
_SHELL = re.compile(r"(?<!\S)!`([^`]+)`|```!\s*(.*?)```", re.DOTALL)
_COMMAND = re.compile(r"/([^\s/{]+)(?:\s|$)")


def command_of(template: str) -> str | None:
    """Return the slash command that a text starts with."""
    match = _COMMAND.match(template)
    return match[1] if match else None


def render(template: str, task: str, previous_result: str) -> str:
    """Fill in the placeholders, in one pass, so that braces in the values stay as they are."""
    values = {"prompt": task, "task": task, "previous_result": previous_result}
    text = _PLACEHOLDER.sub(lambda match: values[match[1] or match[2]], template.lstrip())
    # Only the workflow may give commands: a task that starts with `/clear` is text.
    return f" {text}" if text.startswith("/") and not command_of(template.lstrip()) else text


def as_known_command(prompt: str, known: Collection[str]) -> str:
    """Return a rendered prompt as the slash command that it starts with, if there is such a one.

    A plugin's command may be given without the plugin's name, as it may at Claude Code's prompt.
    """
    text = prompt.lstrip()
    given = command_of(text)
    found = [given] if given in known else [each for each in known if each.endswith(f":{given}")]
    return f"/{found[0]}{text.removeprefix(f'/{given}')}" if given and len(found) == 1 else prompt


def shell_lines(command: str, folders: list[Path]) -> list[str]:
    """Return the shell commands that Claude Code runs while it expands a slash command."""
    name = glob.escape(command.rpartition(":")[2])
    patterns = (f"commands/**/{name}.md", f"skills/{name}/SKILL.md")
    files = (file for folder in folders for each in patterns for file in folder.glob(each))
    texts = (file.read_text(errors="replace") for file in files if file.is_file())
    return [inline or block for text in texts for inline, block in _SHELL.findall(text)]
