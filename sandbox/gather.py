"""Making `/work` hold all that the Worker left, and no more than can be exported."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from sandbox.contract import Gathered, Layout

__all__ = ["gather"]

_TAR_BYTES_PER_FILE = 2048


def gather(layout: Layout, max_bytes: int) -> Gathered:
    """Copy in the plan files and far-off worktrees, then drop the largest files if need be."""
    kept = layout.work / ".bench"
    with suppress(OSError):
        shutil.copytree(layout.home / ".claude" / "plans", kept / "plans", symlinks=True)
    for pointer in layout.workspace.glob(".git/worktrees/*/gitdir"):
        with suppress(OSError):  # The Worker may have deleted the worktree.
            folder = Path(pointer.read_text().strip()).parent
            if folder.is_absolute() and not folder.is_relative_to(layout.work):
                copy = shutil.copytree(folder, kept / pointer.parent.name, symlinks=True)
                pointer.write_text(f"{copy / '.git'}\n")
    sizes = {}
    for path in layout.work.rglob("*"):
        with suppress(OSError):
            sizes[path] = path.lstat().st_size + _TAR_BYTES_PER_FILE
    excess, dropped = sum(sizes.values()) - max_bytes, []
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess <= 0:
            break
        with suppress(OSError):
            path.unlink()
            excess -= sizes[path]
            dropped.append(str(path.relative_to(layout.work)))
    return Gathered(dropped=dropped[:20])
