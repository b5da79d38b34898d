"""The user's terminal, for the time of `bench shell`."""

from __future__ import annotations

import os
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from orchestrator.cli.output import say

__all__ = ["UserTerminal"]

_STDIN, _STDOUT = 0, 1


class UserTerminal:
    """Passes this process's standard streams on. `holds` says in words what is in the box."""

    def __init__(self, holds: str) -> None:
        self._holds = holds

    @contextmanager
    def attached(self, folder: str, checks: Sequence[str]) -> Iterator[None]:
        say(f"{folder} holds {self._holds}. Nothing that you do here is kept.")
        if checks:
            say(f"`check` runs the task's checks, and `check NAME` one of: {', '.join(checks)}.")
        if not self.size():
            yield
            return
        settings = termios.tcgetattr(_STDIN)
        tty.setraw(_STDIN, termios.TCSADRAIN)
        try:
            yield
        finally:
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, settings)

    def size(self) -> tuple[int, int] | None:
        is_terminal = os.isatty(_STDIN) and os.isatty(_STDOUT)
        return termios.tcgetwinsize(_STDOUT) if is_terminal else None

    def read(self) -> bytes:
        with suppress(OSError):
            return os.read(_STDIN, 1 << 16)
        return b""

    def write(self, data: bytes, *, is_error: bool) -> None:
        stream = (sys.stderr if is_error else sys.stdout).buffer
        stream.write(data)
        stream.flush()
