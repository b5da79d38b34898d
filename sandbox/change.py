"""Finding the Worker's work in the checking box, and its difference from the base.

The rule is fixed, and scores play no part in it. `docs/scoring.md` states it.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, PAPERS_FOLDER, Change, FileChange
from sandbox.git import git
from sandbox.trees import Trees

__all__ = ["Found", "find_change"]

MAX_PATCH_BYTES = 4 << 20
MAX_PATCHES = 1000
MAX_COMMITS = 1000
MAX_LISTED = 1000

_STATUS: dict[str, Literal["new", "changed", "deleted"]] = {"A": "new", "D": "deleted"}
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


class Found(NamedTuple):
    change: Change
    folder: Path
    """Where the work now lies."""
    places: dict[str, Path]
    """Where each file lies that the change names."""


def find_change(layout: Layout, base_tree: str) -> Found:
    """Return the Worker's change."""
    layout.workspace.mkdir(exist_ok=True)
    trees = Trees(layout, base_tree)
    work = here = _Candidate(
        "workspace", trees.snapshot(layout.workspace), layout.workspace, "HEAD"
    )
    others, notes = [], []
    try:
        if others := list(_elsewhere(trees, layout)):
            work = _choose([here, *others], trees, layout)
    except ChildProcessError as error:  # The Worker may have removed or broken its repository.
        others = []
        notes.append(f"Only the workspace was searched for the work, since {str(error)[:300]}")
    kept = layout.work / PAPERS_FOLDER
    papers = [*sorted(kept.glob("plans/*")), *sorted(kept.glob("submitted/*"))]
    elsewhere = {str(path.relative_to(layout.work)): path for path in papers}
    for other in (here, *others):
        if other.folder and other != work:
            for path, (_, letter) in trees.changed_blobs(other.tree).items():
                if letter != "D":
                    elsewhere[path] = other.folder / path
    if work.folder is None:
        # The workspace's own documents would go with the check-out.
        for path, place in elsewhere.items():
            if place.is_relative_to(layout.workspace) and _NOT_CODE.search(path):
                elsewhere[path] = layout.inputs / "aside" / path
                elsewhere[path].parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(place, elsewhere[path], follow_symlinks=False)
        trees.check_out(here.tree, work.tree, layout.workspace)
    folder = work.folder or layout.workspace
    files = list(_file_changes(trees, work.tree))
    places = {file.path: folder / file.path for file in files}
    change = Change(
        found_in=work.name,
        files=files,
        ignored=dict(islice(trees.ignored(work.tree, folder).items(), MAX_LISTED)),
        elsewhere=[path for path in elsewhere if path not in places][:MAX_LISTED],
        notes=notes,
    )
    return Found(change, folder, elsewhere | places)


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
    changes = {
        each: {path: blob for path, (blob, _) in trees.changed_blobs(each.tree).items()}
        for each in candidates
    }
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
        return sum(sum(lines[path] or ()) or 1 for path in changes[candidate])

    latest = [
        each
        for each in candidates
        if not any(builds_on(other, each) and not builds_on(each, other) for other in candidates)
    ]
    largest, workspace = max(latest or candidates, key=size), candidates[0]
    covers = changes[workspace].keys() >= changes[largest].keys()
    return workspace if workspace in latest and covers else largest


def _file_changes(trees: Trees, tree: str) -> Iterator[FileChange]:
    lines_by_path, blobs = trees.changed_lines(tree), trees.changed_blobs(tree)

    def rank(path: str) -> tuple[bool, int]:
        data = bool(_NOT_CODE.search(path)) and not path.upper().startswith("README")
        return data, sum(lines_by_path[path] or ())

    room = MAX_PATCH_BYTES
    for count, path in enumerate(sorted(lines_by_path, key=rank)):
        text = None
        if lines_by_path[path] is not None and count < MAX_PATCHES:
            patch = trees.patch(tree, path)
            if len(patch) <= min(room, MAX_TEXT_BYTES):
                room -= len(patch)
                text = patch.decode(errors="replace")
        added, removed = lines_by_path[path] or (None, None)
        status = _STATUS.get(blobs[path][1], "changed")
        yield FileChange(path=path, patch=text, added=added, removed=removed, status=status)


def _ask_git(layout: Layout, *args: str) -> str:
    return os.fsdecode(git(layout.workspace, *args, GIT_DIR=str(layout.workspace / ".git")))
