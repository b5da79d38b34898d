"""The releases of claude-agent-sdk that `claude_code` may name. Each bundles one Claude Code."""

from __future__ import annotations

import re

__all__ = [
    "FIRST_RELEASE",
    "OLDEST_RELEASE",
    "PINNED_RELEASE",
    "check_release",
    "is_later",
    "why_undrivable",
]

PINNED_RELEASE = "0.2.205"
"""The release that bench itself depends on. Its Claude Code is every workflow's default."""
FIRST_RELEASE = "0.2.205"
"""The release behind all runs from before `claude_code` existed. This never changes."""
OLDEST_RELEASE = "0.2.161"
"""Before this release, Claude Code does not tell the harness when a turn is over."""


def check_release(release: str) -> str:
    """Return a release's version as the package index writes it."""
    if not (found := re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,5})", release.strip())):
        raise ValueError(
            f"`{release[:40]}` is no exact version of claude-agent-sdk, such as {PINNED_RELEASE}."
        )
    return ".".join(str(int(number)) for number in found.groups())


def why_undrivable(release: str) -> str | None:
    """Return why bench cannot run a release's Claude Code, if the version alone shows that."""
    if is_later(OLDEST_RELEASE, release):
        return (
            f"bench cannot drive the Claude Code of claude-agent-sdk {release}. The oldest release"
            f" that it can drive is {OLDEST_RELEASE}."
        )
    if _numbers(release)[0] >= 2:
        return (
            f"`{release}` looks like a version of Claude Code itself. Give the version of the"
            f" claude-agent-sdk release that bundles it, such as {PINNED_RELEASE}."
        )
    return None


def is_later(release: str, other: str) -> bool:
    return _numbers(release) > _numbers(other)


def _numbers(release: str) -> list[int]:
    return [int(number) for number in release.split(".")]
