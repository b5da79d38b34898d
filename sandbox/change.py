"""Finding the Worker's work in the checking box, and its difference from the base.

The rule is fixed, and scores play no part in it. `docs/scoring.md` states it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.contract import Layout
from sandbox.contract.checks import Change, FileChange
from sandbox.git import git
from sandbox.trees import Trees

__all__ = ["find_change"]

MAX_FILE_PATCH_BYTES = 200_000
MAX_PATCH_BYTES = 4 << 20
MAX_PATCHES = 1000
MAX_COMMITS = 1000

_NOT_CODE = re.compile(
    r"^\.|(^|/)(build|dist|fixtures|target|testdata|vendor)/"
    r"|\.(csv|jsonl?|lock|log|md|out|snap|svg|tsv|txt|xml)$"
)


@dataclass(frozen=True)
class _Candidate:
    name: str
    tree: str
    folder: Path | None
    head: str


def find_change(layout: Layout, base_tree: str) -> tuple[Change, Path]:
    """Return the Worker's change, and the folder that now holds it."""
    layout.workspace.mkdir(exist_ok=True)
    trees = Trees(layout, base_tree)
    work = here = _Candidate(
        "workspace", trees.snapshot(layout.workspace), layout.workspace, "HEAD"
    )
    with suppress(ChildProcessError):  # The Worker may have removed or broken its repository.
        if others := list(_elsewhere(trees, layout)):
            work = _choose([here, *others], trees, layout)
    if work.folder is None:
        trees.check_out(here.tree, work.tree, layout.workspace)
    change = Change(found_in=work.name, files=list(_file_changes(trees, work.tree)))
    return change, work.folder or layout.workspace


def _elsewhere(trees: Trees, layout: Layout) -> Iterator[_Candidate]:
    in_folders = set()
    for record in _ask_git(layout, "worktree", "list", "--porcelain").strip().split("\n\n"):
        fields = {
            key: text for key, _, text in (line.partition(" ") for line in record.split("\n"))
        }
        folder = Path(fields["worktree"])
        if folder.is_relative_to(layout.work) and folder.is_dir():
            in_folders.add(fields.get("branch"))
            if folder != layout.workspace:
                name = f"worktree {os.path.relpath(folder, layout.workspace)}"
                yield _Candidate(name, trees.snapshot(folder), folder, fields["HEAD"])
    branches = _ask_git(layout, "for-each-ref", "--format=%(tree) %(refname)", "refs/heads")
    for tree, ref in map(str.split, branches.splitlines()):
        if ref not in in_folders:
            yield _Candidate(f"branch {ref.removeprefix('refs/heads/')}", tree, None, ref)


def _choose(candidates: list[_Candidate], trees: Trees, layout: Layout) -> _Candidate:
    changes = {each: trees.changed_blobs(each.tree) for each in candidates}
    code = {
        each: {path: blob for path, blob in blobs.items() if not _NOT_CODE.search(path)}
        for each, blobs in changes.items()
    }
    changes = code if any(code.values()) else changes
    listing = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", f"-{MAX_COMMITS}")
    held = {
        each: {*changes[each].values(), *_ask_git(layout, *listing, each.head).split()}
        for each in candidates
    }

    # By contents, not ancestry, so that a squash, a rebase or a copy counts as a merge does.
    def builds_on(later: _Candidate, earlier: _Candidate) -> bool:
        def had(path: str, blob: str) -> bool:
            return blob in held[later] if blob.strip("0") else path in changes[later]

        return all(had(path, blob) for path, blob in changes[earlier].items())

    def size(candidate: _Candidate) -> int:
        lines = trees.changed_lines(candidate.tree)
        return sum(lines[path] or 1 for path in changes[candidate])

    latest = [
        each
        for each in candidates
        if not any(builds_on(other, each) and not builds_on(each, other) for other in candidates)
    ]
    largest, workspace = max(latest or candidates, key=size), candidates[0]
    covers = changes[workspace].keys() >= changes[largest].keys()
    return workspace if workspace in latest and covers else largest


def _file_changes(trees: Trees, tree: str) -> Iterator[FileChange]:
    lines_by_path = trees.changed_lines(tree)

    def rank(path: str) -> tuple[bool, int]:
        data = bool(_NOT_CODE.search(path)) and not path.upper().startswith("README")
        return data, lines_by_path[path] or 0

    room = MAX_PATCH_BYTES
    for count, path in enumerate(sorted(lines_by_path, key=rank)):
        text = None
        if lines_by_path[path] is not None and count < MAX_PATCHES:
            patch = trees.patch(tree, path)
            if len(patch) <= min(room, MAX_FILE_PATCH_BYTES):
                room -= len(patch)
                text = patch.decode(errors="replace")
        yield FileChange(path=path, patch=text)


def _ask_git(layout: Layout, *args: str) -> str:
    return os.fsdecode(git(layout.workspace, *args, GIT_DIR=str(layout.workspace / ".git")))
