"""Choosing what of a change the judge reads."""

from __future__ import annotations

from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from sandbox.contract.checks import Change

__all__ = ["Evidence", "select_evidence"]

MAX_CHARACTERS = 400_000
MAX_LISTED = 200

_LOCK_FILES = GitIgnoreSpec.from_lines(["*.lock", "*-lock.json", "*-lock.yaml", "go.sum"])
_PAPER_FOLDERS = ("specs/", "docs/plans/", "docs/superpowers/", ".specify/", ".claude/")


@dataclass(frozen=True)
class Evidence:
    patches: list[str]
    left_out: list[str]
    working_papers: list[str]
    """Not even named to the judge: they are not the work, and would give the workflow away."""


def select_evidence(change: Change) -> Evidence:
    """Take files in the change's order, source first, so that data cannot crowd it out."""
    paths = [file.path for file in change.files]
    papers = {path for path in paths if path.startswith(_PAPER_FOLDERS) and path.endswith(".md")}
    if len(papers) == len(paths):
        papers.clear()
    patches, left_out, room = {}, [], MAX_CHARACTERS
    for file in change.files:
        if file.path in papers:
            continue
        if _LOCK_FILES.match_file(file.path):
            left_out.append(f"{file.path} (a lock file)")
        elif file.patch is None or len(file.patch) > room:
            left_out.append(f"{file.path} (binary or too large)")
        else:
            patches[file.path] = file.patch
            room -= len(file.patch)
    if len(left_out) > MAX_LISTED:
        left_out[MAX_LISTED:] = [f"and {len(left_out) - MAX_LISTED} more"]
    return Evidence([patches[path] for path in sorted(patches)], left_out, sorted(papers))
