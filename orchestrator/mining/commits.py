"""Reading a repository's commits and the sizes of their changes, in one pass of `git log`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from orchestrator.mining.project import Project

__all__ = ["MAX_COMMITS", "PLAIN_DIFF", "Commit", "read_commits"]

MAX_COMMITS = 20_000
PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames")
"""With these options, the user's git settings do not change a diff."""

# A release changes a manifest but no dependency, so the commits after it need no new image.
_VERSION_LINE = '^(version|__version__|  "version") *[=:] *["\']?[0-9]'
# A message cannot hold a NUL, and an empty field follows no file, so this is found nowhere else.
_COMMIT_START = re.compile(r"\0\0(?=[0-9a-f]{40})")
_FILE = re.compile(r"(\d+|-)\t(\d+|-)\t(?:([^\0]+)|\0([^\0]+)\0([^\0]+))")


@dataclass
class Commit:
    id: str
    parents: list[str]
    message: str
    lines_by_file: dict[str, int] = field(default_factory=dict)
    """The lines added and removed since the first parent, apart from white space and versions."""
    old_names: dict[str, str] = field(default_factory=dict)
    """The earlier path of each file that was renamed."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def read_commits(project: Project, since: str | None) -> list[Commit]:
    """Return the newest commits, each before its parents."""
    output = project.git(
        *("log", "--date-order", f"--max-count={MAX_COMMITS}", "--format=%x00%x00%H %P%x00%B"),
        *("--no-show-signature", "--no-notes", "--encoding=UTF-8", "--diff-merges=first-parent"),
        *("-z", "--numstat", "--ignore-all-space", "--ignore-blank-lines", *PLAIN_DIFF),
        f"--ignore-matching-lines={_VERSION_LINE}",
        *([f"--since={since}"] if since else []),
        *(project.head, "--"),
    )
    return [_parse(record) for record in _COMMIT_START.split(output)[1:]]


def _parse(record: str) -> Commit:
    ids, _, rest = record.partition("\0")
    message, _, files = rest.partition("\0")
    own, *parents = ids.split()
    commit = Commit(own, parents, message.strip())
    for added, removed, path, old_path, new_path in _FILE.findall(files):
        is_binary = added == "-"
        lines = 1 if is_binary else int(added) + int(removed)
        if new_path:
            commit.old_names[new_path] = old_path
        if lines or new_path:
            commit.lines_by_file[path or new_path] = lines
    return commit
