"""Making the workspace ready for the Worker."""

from __future__ import annotations

import asyncio

from sandbox import processes
from sandbox.contract import Layout, Prepared
from sandbox.git import LITTER, git

__all__ = ["prepare"]

SETUP_TIMEOUT_SECONDS = 1800
_GITCONFIG = """\
[user]
name = Developer
email = developer@bench.invalid
[init]
defaultBranch = main
"""


async def prepare(layout: Layout, setup: list[str]) -> Prepared:
    """Run the set-up commands, then commit what is there, so that it is not the Worker's work."""
    layout.workspace.mkdir(exist_ok=True)
    (layout.home / ".gitconfig").write_text(_GITCONFIG)
    git(layout.workspace, "init", "--quiet", "--template=")
    for command in setup:
        ran = await processes.run(["bash", "-c", command], layout.workspace, SETUP_TIMEOUT_SECONDS)
        if ran.exit_code != 0:
            end = "ran out of time" if ran.exit_code is None else f"exited with {ran.exit_code}"
            detail = f"The setup command `{command}` {end}:\n{ran.output[-2000:]}"
            return Prepared(problem=detail.strip())
    return Prepared(base_tree=await asyncio.to_thread(_commit_base, layout))


def _commit_base(layout: Layout) -> str:
    workspace = layout.workspace
    exclude = workspace / ".git" / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a") as file:
        file.write(LITTER)
    git(workspace, "add", "--all")
    status = git(workspace, "status", "--porcelain", "--branch").splitlines()
    if len(status) > 1 or status[0].startswith(b"## No commits"):
        git(workspace, "commit", "--allow-empty", "--no-verify", "--message=Starting point")
    return git(workspace, "write-tree").decode().strip()
