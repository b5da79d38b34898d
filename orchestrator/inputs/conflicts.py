"""Reads both sides of a git merge for the files of a results folder."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import git, succeeds

__all__ = ["mark_resolved", "merged_versions", "split_markers", "unmerged_files"]

_CONFLICT = re.compile(
    rb"^<{7}.*?\n(?P<ours>.*?)(?:^\|{7}.*?)?^={7}\r?\n(?P<theirs>.*?)^>{7}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


def unmerged_files(folder: Path) -> set[str]:
    """Return the names of the files in a folder that git lists as conflicted."""
    with suppress(RepositoryError):
        return _names(git(folder, "diff", "--name-only", "--relative", "--diff-filter=U", "-z"))
    return set()


def merged_versions(folder: Path) -> dict[str, list[bytes]]:
    """Return our version and theirs of each file that both sides of a merge changed.

    The merge is the one in progress, or else the last commit. So runs are found even if someone
    has resolved the conflict by taking one side.
    """
    sources = dict.fromkeys(unmerged_files(folder), (":2", ":3"))
    with suppress(RepositoryError):
        in_progress = succeeds(folder, "rev-parse", "--verify", "MERGE_HEAD")
        ours, theirs = ("HEAD", "MERGE_HEAD") if in_progress else ("HEAD^1", "HEAD^2")
        diff = ("diff", "--name-only", "--relative", "--no-renames", "-z")
        both = _names(git(folder, *diff, f"{ours}...{theirs}"))
        both &= _names(git(folder, *diff, f"{theirs}...{ours}"))
        sources = {name: (ours, theirs) for name in both if (folder / name).exists()} | sources
    return {name: list(_read(folder, name, sides)) for name, sides in sources.items()}


def split_markers(content: bytes) -> list[bytes]:
    """Return our version and theirs of a file with conflict markers, or else only the file."""
    if not _CONFLICT.search(content):
        return [content]
    return [_CONFLICT.sub(rb"\g<ours>", content), _CONFLICT.sub(rb"\g<theirs>", content)]


def mark_resolved(folder: Path, names: Collection[str]) -> None:
    if names:
        git(folder, "update-index", "--add", "--remove", "--", *names)


def _names(listing: str) -> set[str]:
    return {name for name in listing.split("\0") if name and "/" not in name}


def _read(folder: Path, name: str, sides: tuple[str, str]) -> Iterator[bytes]:
    for side in sides:
        with suppress(RepositoryError):  # That side deleted the file.
            yield os.fsencode(git(folder, "cat-file", "blob", f"{side}:./{name}"))
