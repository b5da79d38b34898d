"""Chooses which parts of a change the judge reads."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from orchestrator.config.benchmark import Task
from orchestrator.scoring.papers import working_papers
from orchestrator.store.details import LeftOut
from orchestrator.units import some_of
from sandbox.contract.checks import Change, FileChange

__all__ = ["Evidence", "select_evidence"]

MAX_CHARACTERS = 400_000
MAX_TOKENS = 140_000
"""A second limit, since numbers and encoded data take a token for every one or two characters."""
MAX_LISTED = 200

_PAPER = "a working paper"
_NO_ROOM = "too large"
_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,8}| ?[0-9]{1,3}| ?\S|\s+")
"""Matches roughly one token. The model's own count is not available before the request."""
_LOCK_FILES = GitIgnoreSpec.from_lines(["*.lock", "*-lock.json", "*-lock.yaml", "go.sum"])


@dataclass(frozen=True)
class Evidence:
    patches: list[str]
    work: list[FileChange]
    """The changed text files, shown or not, without working papers and lock files."""
    left_out: list[LeftOut]

    @property
    def note_on_cut(self) -> str | None:
        """A remark for the run, if the judge had no room for some of the source."""
        cut = {each.path for each in self.left_out if each.reason == _NO_ROOM}
        source = [file.path for file in self.work if file.is_source and file.path in cut]
        if not source:
            return None
        return f"The change is too large for the judge, which did not read {some_of(source)}."

    @property
    def omissions_for_judge(self) -> list[str]:
        """The files that were left out, without those whose names would reveal the workflow."""
        lines = [
            f"{each.path} ({each.reason})" for each in self.left_out if not _reveals_workflow(each)
        ]
        if len(lines) > MAX_LISTED:
            lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED} more"]
        return lines


def select_evidence(task: Task, change: Change) -> Evidence:
    """Choose the patches that the judge reads, and give a reason for each file left out."""
    papers = working_papers(task, change)
    # If papers are all there is, the task may have been to write one, so the judge sees them.
    has_other_files = any(file.path not in papers for file in change.files)
    reasons = _reasons_for_ignored(change, papers)
    patches, work, room = {}, [], _Room()
    # The change lists the most relevant files first, so the others cannot crowd them out.
    for file in change.files:
        if file.path in papers and has_other_files:
            reasons[file.path] = _PAPER
        elif _LOCK_FILES.match_file(file.path):
            reasons[file.path] = "a lock file"
        elif file.added is None:
            reasons[file.path] = "binary"
        else:
            work.append(file)
            if file.patch is not None and room.take(file.patch):
                patches[file.path] = file.patch
            else:
                reasons[file.path] = _NO_ROOM
    return Evidence(
        patches=[patch for _, patch in sorted(patches.items())],
        work=work if has_other_files else [],
        left_out=[LeftOut(path=path, reason=reason) for path, reason in reasons.items()],
    )


class _Room:
    """The space that is left for patches in the judge's prompt."""

    def __init__(self) -> None:
        self._characters, self._tokens = MAX_CHARACTERS, MAX_TOKENS

    def take(self, patch: str) -> bool:
        """Use up the space for a patch. Return False if the patch does not fit."""
        tokens = len(_TOKEN.findall(patch))
        if len(patch) > self._characters or tokens > self._tokens:
            return False
        self._characters -= len(patch)
        self._tokens -= tokens
        return True


def _reasons_for_ignored(change: Change, papers: set[str]) -> dict[str, str]:
    return {
        path: _PAPER if path in papers and not path.startswith(".") else reason
        for path, reason in change.ignored.items()
    }


def _reveals_workflow(file: LeftOut) -> bool:
    # A hidden folder is usually named after the tool that made it.
    return file.reason == _PAPER or (file.path.startswith(".") and file.path != ".venv/")
