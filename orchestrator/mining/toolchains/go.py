"""Go modules."""

from __future__ import annotations

import re
import shlex

from orchestrator.mining.project import Tree
from orchestrator.mining.toolchains.base import Environment, version_above

__all__ = ["Go"]

_DEBIANS_VERSION = (1, 19)
# Vet's findings grow with each release of Go, and would fail an old commit's whole package.
_TEST = "go test -vet=off"


class Go:
    name = "Go"
    suffixes = (".go",)

    def environment(self, tree: Tree) -> Environment | None:
        install = _install_command(tree)
        if not install:
            return None
        wanted = re.search(r"^go (\S+)", tree.read("go.mod"), re.MULTILINE)
        newer = version_above(wanted[1], _DEBIANS_VERSION) if wanted else None
        return Environment(
            command=f"{_TEST} -json -count=1 ./...",
            report="go",
            # The second step only fills the build cache, so its failure is no reason to stop.
            setup=(install, f"{_TEST} -run '^$' ./... || true"),
            packages=("golang-go", "gcc", "libc6-dev"),
            image=newer and f"golang:{newer}",
        )


def _install_command(tree: Tree) -> str | None:
    """Return how to fetch the dependencies. A commit from before modules gets today's name."""
    if tree.has("go.mod"):
        return "go mod download"
    today = Tree(tree.project, tree.project.head).read("go.mod")
    module = re.search(r'^module "?([^\s"]+)', today, re.MULTILINE)
    return module and f"go mod init {shlex.quote(module[1])} && go mod tidy"
