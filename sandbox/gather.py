"""Making `/work` hold all that the Worker left, and no more than can be exported."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from sandbox.contract import Gathered, Layout
from sandbox.contract.checks import PAPERS_FOLDER
from sandbox.delta import MANIFEST, reduce_to_delta
from sandbox.files import copy_into, mirror
from sandbox.git import git
from sandbox.start import Start, walk
from sandbox.workdir_repository import bring_in_workdir_work

__all__ = ["far_worktrees", "gather"]

_TAR_BYTES_PER_FILE = 4500
"""More than its headers take, so that the number of files is bounded too."""


def far_worktrees(layout: Layout) -> dict[Path, Path]:
    """Return the worktrees outside the work folder, by the file that points at each."""
    found = {}
    for pointer in layout.workspace.glob(".git/worktrees/*/gitdir"):
        with suppress(OSError, ValueError):
            folder = Path(pointer.read_text().strip()).parent
            if folder.is_absolute() and not folder.is_relative_to(layout.work):
                found[pointer] = folder
    return found


def gather(
    layout: Layout, workdir: Path | None, start: Start, max_bytes: int, *, keep_build_caches: bool
) -> Gathered:
    """Bring in the work that lies elsewhere, and leave only what differs from the start."""
    if workdir:
        mirror(workdir, layout.workspace)
    _bring_in_plans_and_worktrees(layout)
    if workdir:
        bring_in_workdir_work(layout, workdir)
    with suppress(OSError, ValueError):  # The Worker may have broken its repository.
        _revive_pushed_branches(layout.workspace)
    reduce_to_delta(layout, start, keep_build_caches=keep_build_caches)
    dropped = _drop_largest_files(layout.work, max_bytes)
    layout.gathered.write_text("")
    return Gathered(dropped=dropped[:20])


def _bring_in_plans_and_worktrees(layout: Layout) -> None:
    kept = layout.work / PAPERS_FOLDER
    if (plans := layout.home / ".claude" / "plans").is_dir():
        copy_into(plans, kept / "plans")
    for pointer, folder in far_worktrees(layout).items():
        if folder.is_dir():  # The Worker may have deleted the worktree.
            copy_into(folder, copy := kept / pointer.parent.name)
            (copy / ".git").write_text(f"gitdir: {pointer.parent}\n")
            pointer.write_text(f"{copy / '.git'}\n")


def _drop_largest_files(folder: Path, max_bytes: int) -> list[str]:
    """Delete files until the folder's archive fits in `max_bytes`, and return their paths."""
    sizes = {path: status.st_size + _TAR_BYTES_PER_FILE for path, status in walk(folder)}
    del sizes[MANIFEST]
    excess, dropped = sum(sizes.values()) - max_bytes, []
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess <= 0:
            break
        with suppress(OSError):
            (folder / path).unlink()
            excess -= sizes[path]
            dropped.append(path)
    return dropped


def _revive_pushed_branches(workspace: Path) -> None:
    """Make a branch of work that was pushed, and then tidied away."""
    refs = git(workspace, "for-each-ref", "--format=%(refname)").decode().split()
    for ref in refs:
        branch = ref.replace("refs/remotes/origin/", "refs/heads/", 1)
        if branch not in refs and not ref.endswith("/HEAD"):
            git(workspace, "update-ref", branch, ref)
