"""Keeping a command alive after the reader of its output has gone."""

from __future__ import annotations

import io
import sys
from typing import Any

__all__ = ["ignore_broken_pipes"]


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def ignore_broken_pipes() -> None:
    """Drop what is written to a closed pipe, as after `| head`.

    A batch then loses no paid work, and the exit code stays the command's own. click and rich
    would exit with 1, which means a regression.
    """
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(pipe, stream.encoding, "backslashreplace", line_buffering=True)
            setattr(sys, name, text)
