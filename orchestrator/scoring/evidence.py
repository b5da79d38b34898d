"""Choosing what of a change the judge reads."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from orchestrator.config.benchmark import Task
from orchestrator.scoring.papers import working_papers
from orchestrator.store.details import LeftOut
from sandbox.contract.checks import Change, FileChange

__all__ = ["Evidence", "select_evidence"]

MAX_CHARACTERS = 400_000
MAX_TOKENS = 140_000
"""Numbers and encoded data take a token for every one or two characters."""
MAX_LISTED = 200

_PAPER = "a working paper"
_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,8}| ?[0-9]{1,3}| ?\S|\s+")
"""A rough one. The model's own count is not to be had before the request."""
_LOCK_FILES = GitIgnoreSpec.from_lines(["*.lock", "*-lock.json", "*-lock.yaml", "go.sum"])


@dataclass(frozen=True)
class Evidence:
    patches: list[str]
    work: list[FileChange]
    """The changed text files but for papers and lock files, whether shown or not."""
    left_out: list[LeftOut]

    @property
    def named_to_the_judge(self) -> list[str]:
        """What was left out, but for that which would give the workflow away."""
        lines = [
            f"{each.path} ({each.reason})"
            for each in self.left_out
            if each.reason != _PAPER and (each.path[0] != "." or each.path == ".venv/")
        ]
        if len(lines) > MAX_LISTED:
            lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED} more"]
        return lines


def select_evidence(task: Task, change: Change) -> Evidence:
    """Take files in the change's order, source first, so that data cannot crowd it out."""
    papers = working_papers(task, change)
    # The task may be to write a document. The judge is told that papers earn nothing otherwise.
    unseen = papers if any(file.path not in papers for file in change.files) else set()
    patches, work, room, tokens = {}, [], MAX_CHARACTERS, 0
    reasons = change.ignored | {p: _PAPER for p in change.ignored if p in papers and p[0] != "."}
    for file in change.files:
        if file.path in unseen:
            reasons[file.path] = _PAPER
        elif _LOCK_FILES.match_file(file.path):
            reasons[file.path] = "a lock file"
        elif file.added is None:
            reasons[file.path] = "binary"
        else:
            work += [] if file.path in papers else [file]
            size = len(_TOKEN.findall(file.patch or ""))
            if file.patch is None or len(file.patch) > room or tokens + size > MAX_TOKENS:
                reasons[file.path] = "too large"
            else:
                patches[file.path] = file.patch
                room, tokens = room - len(file.patch), tokens + size
    left_out = [LeftOut(path=p, reason=why) for p, why in reasons.items()]
    return Evidence([patches[path] for path in sorted(patches)], work, left_out)
