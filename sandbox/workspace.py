"""Making the workspace ready for the Worker."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sandbox import processes
from sandbox.contract import LITTER, Layout, Prepared
from sandbox.files import copy_into, mirror
from sandbox.git import git, split_paths
from sandbox.workdir_repository import record_workdir_start

__all__ = ["prepare"]

SETUP_TIMEOUT_SECONDS = 1800
_MAX_LISTED_IN_FOLDER = 200
_GITCONFIG = """\
[user]
name = Developer
email = developer@bench.invalid
[init]
defaultBranch = main
[push]
autoSetupRemote = true
[safe]
directory = *
[url "/pushing-out-is-off/"]
pushInsteadOf = https://
pushInsteadOf = http://
pushInsteadOf = ssh://
pushInsteadOf = git://
pushInsteadOf = git@
"""
_ORIGIN_CONFIG = """\
[receive]
shallowUpdate = true
denyDeleteCurrent = false
"""


async def prepare(
    layout: Layout,
    setup: list[str],
    workdir: Path | None = None,
    project_folder: str = "",
    *,
    commit: bool = True,
) -> Prepared:
    """Run the set-up commands, then commit what is there, so that it is not the Worker's work."""
    layout.workspace.mkdir(exist_ok=True)
    (layout.home / ".gitconfig").write_text(_GITCONFIG)
    if workdir:
        await asyncio.to_thread(copy_into, layout.workspace, workdir)
    git(layout.workspace, "init", "--quiet", "--template=")
    for command in setup:
        argv = ["bash", "-c", command]
        ran = await processes.run(
            argv, (workdir or layout.workspace) / project_folder, SETUP_TIMEOUT_SECONDS
        )
        if ran.exit_code != 0:
            end = "ran out of time" if ran.exit_code is None else f"exited with {ran.exit_code}"
            detail = f"The setup command `{command}` {end}:\n{ran.output[-2000:]}"
            return Prepared(problem=detail.strip())
    if workdir:
        await asyncio.to_thread(mirror, workdir, layout.workspace)
        record_workdir_start(layout, workdir)
    base_tree = await asyncio.to_thread(_make_base, layout, commit=commit)
    trees = git(layout.workspace, "for-each-ref", "--format=%(tree)", "refs/heads").decode().split()
    return Prepared(
        base_tree=base_tree,
        ignored=await asyncio.to_thread(_ignored, layout.workspace),
        branch_trees=sorted(set(trees) - {base_tree}),
    )


def _ignored(workspace: Path) -> list[str]:
    flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    found = []
    for name in split_paths(git(workspace, "ls-files", *flags)):
        inside = list(islice((workspace / name).rglob("*"), _MAX_LISTED_IN_FOLDER))
        files = [str(path.relative_to(workspace)) for path in inside if not path.is_dir()]
        is_listed = name.endswith("/") and len(inside) < _MAX_LISTED_IN_FOLDER
        found += files if is_listed else [name]
    return [name for name in found if name.isprintable()]  # A message holds only text.


def _make_base(layout: Layout, *, commit: bool) -> str:
    workspace = layout.workspace
    exclude = workspace / ".git" / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a") as file:
        file.write(LITTER)
    # The first line names the branch. Any other is a change.
    branch, *changes = git(workspace, "status", "--porcelain", "--branch").splitlines()
    if (changes and commit) or branch.startswith(b"## No commits"):
        git(workspace, "add", "--all")
        git(workspace, "commit", "--allow-empty", "--no-verify", "--message=Starting point")
    _add_origin(layout)
    if changes and not commit:
        return _tree_of_files(workspace)
    return git(workspace, "write-tree").decode().strip()


def _tree_of_files(workspace: Path) -> str:
    """Return the tree that committing everything would give, and leave git's index as it is."""
    with tempfile.TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        git(workspace, "read-tree", "HEAD", GIT_INDEX_FILE=index)
        git(workspace, "add", "--all", GIT_INDEX_FILE=index)
        return git(workspace, "write-tree", GIT_INDEX_FILE=index).decode().strip()


def _add_origin(layout: Layout) -> None:
    """Give `git push` a remote that is thrown away with the box."""
    workspace, origin = layout.workspace, layout.home / ".origin.git"
    with suppress(ChildProcessError):  # The workflow's setup may have made its own.
        git(workspace, "remote", "add", "origin", str(origin))
        head = git(workspace, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        commit, branch = head.decode().split()
        # The remote borrows the workspace's objects. `git clone` would copy those of a shallow one.
        git(layout.home, "init", "--quiet", "--bare", "--template=", str(origin))
        with (origin / "config").open("a") as config:
            config.write(_ORIGIN_CONFIG)
        (origin / "objects/info/alternates").write_text(f"{workspace / '.git/objects'}\n")
        if (shallow := workspace / ".git" / "shallow").exists():
            shutil.copy(shallow, origin)
        git(origin, "symbolic-ref", "HEAD", branch)
        git(origin, "update-ref", branch, commit)
        git(workspace, "push", "--no-verify", "--set-upstream", "origin", "HEAD")
