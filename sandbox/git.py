"""Git, as the harness runs it."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

__all__ = ["git", "split_paths"]


def git(cwd: Path, *args: str, stdin: bytes = b"", **env: str) -> bytes:
    """Run git and return its output.

    Raises:
        ChildProcessError: With git's own words.
    """
    done = subprocess.run(
        ["git", *args], cwd=cwd, env=os.environ | env, input=stdin, capture_output=True
    )
    if done.returncode:
        raise ChildProcessError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def split_paths(output: bytes) -> list[str]:
    """Split the output of a git command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]
