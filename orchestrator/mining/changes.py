"""What a candidate changed, with its source apart from its tests."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.mining.candidates import Candidate
from orchestrator.mining.commits import PLAIN_DIFF
from orchestrator.mining.project import Project
from orchestrator.mining.reasons import Reason
from orchestrator.scoring.project_tests.rust_tests import split_rust_tests

__all__ = ["Change", "SourceChange", "read_change"]

MAX_TEST_FILES = 200

_GENERATED_MARK = re.compile(
    r"^\W+(@generated|(code |auto-?|automatically )?generated .*do not (edit|modify))",
    re.IGNORECASE | re.MULTILINE,
)
_RUST_TEST = re.compile(r"^\s*#\[(\w+::)*test\b", re.MULTILINE)


@dataclass(frozen=True)
class SourceChange:
    """A source file before and after the commit, without any inline tests."""

    path: str
    """Relative to the project's folder."""
    before: str
    after: str
    is_new: bool = False
    """Whether the start has no file at this path."""
    added_tests: str = ""
    """The lines that the commit added to the file's inline tests."""

    @property
    def added_lines(self) -> list[str]:
        return _added_lines(self.before, self.after)


@dataclass(frozen=True)
class Change:
    candidate: Candidate
    source: list[SourceChange]
    added_tests: str
    """The lines that the commit added to tests, inline or not."""

    @property
    def problem(self) -> Reason | None:
        """Why the commit cannot be a task, if only its contents show that."""
        if any(_GENERATED_MARK.search(each.after[:1000]) for each in self.source):
            return Reason.GENERATED
        if all(each.before.split() == each.after.split() for each in self.source):
            return Reason.NO_SOURCE
        rust = [each for each in self.source if each.path.endswith(".rs")]
        if any(_count_tests(each.after) > _count_tests(each.before) for each in rust):
            return Reason.INLINE_TESTS
        return None if self.added_tests or self.candidate.test_files else Reason.NO_TESTS


def read_change(project: Project, candidate: Candidate) -> Change:
    source = [_read_source(project, candidate, path) for path in candidate.source_files]
    added_tests = [each.added_tests for each in source]
    if files := candidate.test_files[:MAX_TEST_FILES]:
        renamed = filter(None, map(candidate.commit.old_names.get, files))
        command = ("--literal-pathspecs", "diff", *PLAIN_DIFF, candidate.start, candidate.id)
        lines = project.git(*command, "--", *files, *renamed).split("\n")
        added_tests += [line[1:] for line in lines if line[:1] == "+" and line[:4] != "+++ "]
    return Change(candidate, source, "\n".join(filter(None, added_tests)))


def _read_source(project: Project, candidate: Candidate, path: str) -> SourceChange:
    old_path = candidate.commit.old_names.get(path, path)
    before, after = project.read(candidate.start, old_path), project.read(candidate.id, path)
    is_new = old_path != path or not (before or project.has(candidate.start, path))
    added_tests = []
    if path.endswith(".rs"):
        (before, old_tests), (after, new_tests) = split_rust_tests(before), split_rust_tests(after)
        added_tests = _added_lines("\n".join(old_tests), "\n".join(new_tests))
    name = project.paths.in_project(path)
    return SourceChange(name, before, after, is_new, "\n".join(added_tests))


def _added_lines(before: str, after: str) -> list[str]:
    old = {line.strip() for line in before.split("\n")}
    return [line for line in after.split("\n") if line.strip() and line.strip() not in old]


def _count_tests(rust_source: str) -> int:
    return len(_RUST_TEST.findall(rust_source))
