"""Git, as the harness runs it."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

__all__ = ["git", "list_worktrees", "split_paths"]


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


def list_worktrees(cwd: Path, **env: str) -> list[dict[str, str]]:
    """Return git's fields for each worktree, such as `HEAD`. The main worktree is first."""
    listing = os.fsdecode(git(cwd, "worktree", "list", "--porcelain", stdin=b"", **env))
    return [
        {key: text for key, _, text in (line.partition(" ") for line in record.split("\n"))}
        for record in listing.strip().split("\n\n")
    ]


def split_paths(output: bytes) -> list[str]:
    """Split the output of a git command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]
