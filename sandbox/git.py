"""Git, as the harness runs it."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

__all__ = ["LITTER", "git"]

LITTER = """\
__pycache__/
*.pyc
*.egg-info/
.venv/
node_modules/
.coverage
.hypothesis/
.mypy_cache/
.pytest_cache/
.ruff_cache/
.tox/
.DS_Store
"""
"""What tools leave behind. It is nobody's work, unless the repository already tracks it."""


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
