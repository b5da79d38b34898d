"""`bench completion`, and the names that it offers."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

__all__ = ["complete_names", "completion"]

_OUTLINE_KEYS = {"--workflow": "workflows", "--task": "tasks", "--tag": "tags"}


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands and names in a shell.

    \b
    In ~/.bashrc, or with zsh in ~/.zshrc:
      eval "$(bench completion bash)"
    In ~/.config/fish/config.fish:
      bench completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "bench", "_BENCH_COMPLETE").source())


def complete_names(command: click.Command) -> None:
    """Let a command's --workflow, --task and --tag complete from the file named before them."""
    for param in command.params:
        if param.opts[0] in _OUTLINE_KEYS:
            param.type = _NameInFile()


class _NameInFile(click.types.StringParamType):
    def shell_complete(self, ctx: Any, param: Any, incomplete: str) -> list[CompletionItem]:
        from orchestrator.config.sources import completion_names

        # While an option lacks its value, click leaves the arguments unassigned.
        with suppress(Exception):  # An error about the file must not appear in the shell's prompt.
            file = Path(ctx.params.get("file") or ctx.args[0]).expanduser()
            names = dict.fromkeys(completion_names(file)[_OUTLINE_KEYS[param.opts[0]]])
            plain = ("-".join(name.split()) for name in names if name.isprintable())
            return [CompletionItem(name) for name in plain if name.startswith(incomplete)]
        return []
