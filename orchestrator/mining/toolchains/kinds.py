"""The table of toolchains."""

from __future__ import annotations

from orchestrator.mining.project import Tree
from orchestrator.mining.toolchains.base import Toolchain
from orchestrator.mining.toolchains.go import Go
from orchestrator.mining.toolchains.node import Node
from orchestrator.mining.toolchains.python import Python
from orchestrator.mining.toolchains.rust import Rust

__all__ = ["TOOLCHAINS", "find_toolchain"]

TOOLCHAINS: tuple[Toolchain, ...] = (Python(), Rust(), Go(), Node())


def find_toolchain(tree: Tree) -> Toolchain | None:
    """Return the toolchain that fits a project. Of several, the one with the most source files."""

    def source_files(toolchain: Toolchain) -> int:
        return sum(name.endswith(toolchain.suffixes) for name in tree.names)

    fitting = [each for each in TOOLCHAINS if each.environment(tree)]
    return max(fitting, key=source_files, default=None)
