"""The interface that every toolchain implements."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Protocol

from orchestrator.mining.project import Tree

__all__ = ["Environment", "Toolchain", "version_above"]


@dataclass(frozen=True)
class Environment:
    """How a project is installed and tested. Most fields are keys of the benchmark file."""

    command: str = ""
    report: str = ""
    setup: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    image: str | None = None
    """A toolchain names an image only for a project that needs a newer version than Debian's."""
    dockerfile: str | None = None
    setup_in_other_image: tuple[str, ...] = ()
    """Further steps, for the tools that only the default image is sure to have."""


class Toolchain(Protocol):
    """One language's way of installing and testing a project."""

    @property
    def name(self) -> str: ...

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The endings of the language's source files."""

    def environment(self, tree: Tree) -> Environment | None:
        """Return the environment that the files call for, or None if they are no such project.

        The command is empty if the language is known and the test runner is not.
        """


def version_above(requirement: str, debians: tuple[int, ...]) -> str | None:
    """Return the lowest version that a requirement like `>=3.12` names, if Debian's is older."""
    found = re.match(r"[\s>=^~v]*(\d+(?:\.\d+)*)", requirement)
    parts = found[1].split(".")[: len(debians)] if found else []
    return ".".join(parts) if tuple(map(int, parts)) > debians else None
