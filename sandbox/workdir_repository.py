"""Work that the Worker left in a worktree or on a branch of the repository in `sandbox.workdir`.

That repository belongs to the image, and is not exported. So each change in it is made again in a
worktree of the workspace, where the checking box looks for work.
"""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sandbox.contract import Layout
from sandbox.contract.checks import PAPERS_FOLDER
from sandbox.files import copy_over, remove
from sandbox.git import git, list_worktrees, split_paths

__all__ = ["bring_in_workdir_work", "record_workdir_start"]


def record_workdir_start(layout: Layout, workdir: Path) -> None:
    """Note the commits that the repository starts with, its HEAD first. They are nobody's work."""
    if _has_own_repository(layout, workdir):
        with suppress(ChildProcessError):  # It has no commit yet.
            _record(layout).write_bytes(git(workdir, "show-ref", "--head", "--hash"))


def bring_in_workdir_work(layout: Layout, workdir: Path) -> None:
    """Give the workspace a worktree for each worktree and each new branch of the repository."""
    if not _has_own_repository(layout, workdir):
        return
    try:
        known = _starting_commits(layout, workdir)
        folders = [Path(each["worktree"]) for each in list_worktrees(workdir)[1:]]
        branches = _unmerged_branches(workdir, known)
    except ChildProcessError:  # The Worker made no commit, or broke the repository.
        return
    for folder in filter(Path.is_dir, folders):
        _repeat_change(layout, folder, since=known[0])
        if folder.is_relative_to(workdir):
            remove(layout.workspace / folder.relative_to(workdir))
    for branch in branches:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, branch.rpartition("/")[2])
            _add_worktree(workdir, folder, branch)
            _repeat_change(layout, folder, since=known[0])


def _has_own_repository(layout: Layout, workdir: Path) -> bool:
    return workdir != layout.workspace and (workdir / ".git").is_dir()


def _record(layout: Layout) -> Path:
    return layout.workspace / ".git" / "workdir-start"


def _starting_commits(layout: Layout, workdir: Path) -> list[str]:
    """Return the recorded commits. A repository that the Worker made starts at its first."""
    if _record(layout).exists():
        return _record(layout).read_text().split()
    return git(workdir, "rev-list", "--max-parents=0", "HEAD").decode().split()


def _unmerged_branches(workdir: Path, known: list[str]) -> list[str]:
    """Return the branches that have commits of the Worker's which no folder holds."""
    held = [each["HEAD"] for each in list_worktrees(workdir) if Path(each["worktree"]).is_dir()]
    filters = [f"--no-merged={commit}" for commit in [*held, known[0]]]
    listing = git(
        workdir, "for-each-ref", "--format=%(objectname) %(refname)", *filters, "refs/heads"
    )
    rows = map(str.split, os.fsdecode(listing).splitlines())
    return [branch for commit, branch in rows if commit not in known]


def _repeat_change(layout: Layout, folder: Path, since: str) -> None:
    """Make a worktree of the workspace differ from the base as `folder` does from a commit."""
    try:
        changed = git(folder, "diff", "--name-only", "--no-renames", "-z", since, "--")
        new = git(folder, "ls-files", "--others", "--directory", "-z")
    except ChildProcessError:  # The Worker broke the worktree.
        return
    kept = layout.work / PAPERS_FOLDER
    kept.mkdir(exist_ok=True)
    copy = kept / folder.name
    if copy.exists():
        copy = Path(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=kept))
    _add_worktree(layout.workspace, copy, "HEAD")
    for path in split_paths(changed):
        remove(copy / path)
    for path in split_paths(changed + new):
        if os.path.lexists(folder / path):
            copy_over(folder / path, copy / path)


def _add_worktree(repository: Path, folder: Path, commit: str) -> None:
    no_hooks = ("-c", f"core.hooksPath={os.devnull}")
    git(repository, *no_hooks, "worktree", "add", "--detach", str(folder), commit)
