"""Choosing what of a change the judge reads."""

from __future__ import annotations

from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from sandbox.contract import Change

__all__ = ["Evidence", "select_evidence"]

MAX_CHARACTERS = 400_000
MAX_LISTED = 200

_LOCK_FILES = GitIgnoreSpec.from_lines(["*.lock", "*-lock.json", "*-lock.yaml", "go.sum"])
_WORKING_PAPERS = GitIgnoreSpec.from_lines(
    ["/specs/**/*.md", "/docs/plans/", "/docs/superpowers/", "/.specify/", "/.claude/"]
)


@dataclass(frozen=True)
class Evidence:
    patches: list[str]
    left_out: list[str]


def select_evidence(change: Change) -> Evidence:
    """Take the smallest files first, so that one huge file cannot crowd out the source."""
    # Plans and specs are not the work, and they would tell the judge which workflow made it.
    files = [file for file in change.files if not _WORKING_PAPERS.match_file(file.path)]
    patches, left_out, room = {}, [], MAX_CHARACTERS
    for file in sorted(files or change.files, key=lambda file: len(file.patch or "")):
        if _LOCK_FILES.match_file(file.path):
            left_out.append(f"{file.path} (a lock file)")
        elif file.patch is None or len(file.patch) > room:
            left_out.append(f"{file.path} (binary or too large)")
        else:
            patches[file.path] = file.patch
            room -= len(file.patch)
    if len(left_out) > MAX_LISTED:
        left_out[MAX_LISTED:] = [f"and {len(left_out) - MAX_LISTED} more"]
    return Evidence([patches[path] for path in sorted(patches)], left_out)
