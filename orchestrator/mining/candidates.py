"""Choosing the commits that could be tasks, from their messages and file lists alone. No I/O."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from orchestrator.mining.commits import Commit
from orchestrator.mining.files import Role, role_of
from orchestrator.mining.messages import clean_message
from orchestrator.mining.reasons import Reason, Rejection
from orchestrator.scoring.project_tests.paths import ProjectPaths

__all__ = ["Candidate", "choose_candidates"]

MAX_SOURCE_FILES = 10
MAX_SOURCE_LINES = 500

_TYPE = r"(\w+(\([^)]*\))?!?: *)?"
_REVERT = re.compile(rf"{_TYPE}revert(s|ed|ing)?\b", re.IGNORECASE)
_REVERTED_ID = re.compile(r"\breverts? (?:commit )?([0-9a-f]{7,40})\b", re.IGNORECASE)
_GITS_REVERT_NOTE = re.compile(r"^This reverts commit ([0-9a-f]{40})\b", re.MULTILINE)
_REVERTED_SUBJECT = re.compile(r'^Revert "(.+)"', re.MULTILINE)
_VERSION_BUMP = re.compile(
    rf"{_TYPE}(bump(ed)? .*(version|\d\.\d)|(prepare|release|version)[a-z ]* v?\d+\.\d[\w.-]*$"
    r"|v?\d+\.\d+[\w.-]*$)",
    re.IGNORECASE,
)
_FORMATTERS = r"(black|ruff format|isort|prettier|rustfmt|cargo fmt|gofmt|go fmt|the formatter)"
_FORMATTING = re.compile(
    rf"style(\(.*\))?:|{_TYPE}((re)?format(ting)?( the)?( code( ?base)?)?\.?$"
    rf"|(run|apply|(re)?format .*(with|using)) `?{_FORMATTERS}\b|{_FORMATTERS}$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Candidate:
    commit: Commit
    message: str
    """What the author said of the change, without trailers."""
    source_files: list[str]
    test_files: list[str]
    setup_ref: str
    """The start of the earliest candidate before it that has the same manifests, or its own."""
    merged: Sequence[str] = ()
    """If it is a merge, the commits that it brought in."""

    @property
    def id(self) -> str:
        return self.commit.id

    @property
    def start(self) -> str:
        return self.commit.parents[0]

    @property
    def subject(self) -> str:
        return _subject(self.message)


def choose_candidates(
    commits: Sequence[Commit], paths: ProjectPaths
) -> list[Candidate | Rejection]:
    """Return a candidate or a rejection for each commit. Both lists have the newest first."""
    role = cache(partial(role_of, paths=paths))
    branches = _merged_branches(commits)
    messages = {each.id: _message(each, branches.get(each.id, [])) for each in commits}
    undone = _undone(commits, branches, messages)
    reasons = {
        each.id: undone.get(each.id) or _reason(each, messages[each.id], role) for each in commits
    }
    for merge, branch in branches.items():
        reasons |= dict.fromkeys(_covered(branch, reasons[merge]), Reason.IN_PULL_REQUEST)

    chosen: list[Candidate | Rejection] = []
    setup_refs: dict[str, str | None] = {}
    for commit in reversed(commits):
        setup_ref = setup_refs.get(commit.parents[0]) if commit.parents else None
        if reason := reasons[commit.id]:
            chosen.append(Rejection(commit.id, reason))
        else:
            setup_ref = setup_ref or commit.parents[0]
            source, tests = (_files(commit, kind, role) for kind in ("source", "test"))
            merged = [each.id for each in branches.get(commit.id, ())]
            chosen.append(Candidate(commit, messages[commit.id], source, tests, setup_ref, merged))
        setup_refs[commit.id] = None if _files(commit, "manifest", role) else setup_ref
    return chosen[::-1]


def _merged_branches(commits: Sequence[Commit]) -> dict[str, list[Commit]]:
    """Return the commits that each merge on the main line brought in, the oldest first."""
    unseen = {commit.id: commit for commit in commits}
    position = {commit.id: number for number, commit in enumerate(commits)}
    main_line = list(commits[:1])
    while main_line and main_line[-1].parents and main_line[-1].parents[0] in unseen:
        main_line.append(unseen[main_line[-1].parents[0]])
    branches = {}
    for commit in reversed(main_line):
        del unseen[commit.id]
        branch, waiting = [], commit.parents[1:]
        while waiting:
            if merged := unseen.pop(waiting.pop(), None):
                branch.append(merged)
                waiting += merged.parents
        if len(commit.parents) > 1:
            branches[commit.id] = sorted(branch, key=lambda each: -position[each.id])
    return branches


def _covered(branch: list[Commit], merges_reason: Reason | None) -> list[str]:
    """Return the commits of a pull request that get no chance of their own.

    That is all of them, unless the whole is rejected for something that a part may be free of.
    """
    mixed = (Reason.TOO_LARGE, Reason.GENERATED, Reason.VERSION_BUMP, Reason.FORMATTING)
    return [each.id for each in branch if merges_reason not in mixed or len(each.parents) > 1]


def _message(commit: Commit, branch: list[Commit]) -> str:
    """Return a commit's message. A merge that says nothing itself has those of its branch."""
    if own := clean_message(commit.message):
        return own
    return "\n\n".join(filter(None, (clean_message(each.message) for each in branch)))


def _undone(
    commits: Sequence[Commit], branches: dict[str, list[Commit]], messages: dict[str, str]
) -> dict[str, Reason]:
    """Return the reverts, and the commits and pull requests that a later commit reverted."""
    found, known = {}, {commit.id for commit in commits}
    short_ids, subjects = set[str](), set[str]()
    for commit in commits:
        ids = {each.id[:7] for each in (commit, *branches.get(commit.id, ()))}
        # A squashed pull request may tell of a revert among its own commits, which are gone.
        noted = known.intersection(_GITS_REVERT_NOTE.findall(commit.message))
        if noted or _REVERT.match(messages[commit.id]):
            found[commit.id] = Reason.REVERT
        elif ids & short_ids or {commit.subject, _subject(messages[commit.id])} & subjects:
            found[commit.id] = Reason.REVERTED
        short_ids.update(each[:7] for each in _REVERTED_ID.findall(commit.message))
        subjects.update(_REVERTED_SUBJECT.findall(commit.message))
    return found


def _reason(commit: Commit, message: str, role: Callable[[str], Role]) -> Reason | None:
    """Return why a commit cannot be a task, or None if it may be one."""
    if not commit.parents:
        return Reason.NO_PARENT
    if _VERSION_BUMP.match(_subject(message)):
        return Reason.VERSION_BUMP
    if _FORMATTING.match(_subject(message)) or not commit.lines_by_file:
        return Reason.FORMATTING
    if _files(commit, "generated", role):
        return Reason.GENERATED
    if not (source := _files(commit, "source", role)):
        return Reason.NO_SOURCE
    may_have_inline_tests = any(path.endswith(".rs") for path in source)
    if not (_files(commit, "test", role) or may_have_inline_tests):
        return Reason.NO_TESTS
    lines = sum(commit.lines_by_file[path] for path in source)
    if len(source) > MAX_SOURCE_FILES or lines > MAX_SOURCE_LINES:
        return Reason.TOO_LARGE
    return None if message else Reason.NO_MESSAGE


def _files(commit: Commit, kind: str, role: Callable[[str], Role]) -> list[str]:
    return [path for path in commit.lines_by_file if role(path) == kind]


def _subject(message: str) -> str:
    return message.partition("\n")[0]
