"""Finding the Worker's work in the checking box, and its difference from the base.

The rule for choosing among the workspace, worktrees and branches is fixed, and scores play no part
in it. The manual states it. The chosen work is brought to the workspace, where the checks run.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, PAPERS_FOLDER, Change, FileChange
from sandbox.files import copy_into, is_folder, remove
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
    """A place where the Worker may have left its work."""

    name: str
    tree: str
    folder: Path | None
    """None for a branch that is not checked out."""
    head: str
    """The branch's full name, or a commit."""


class Found(NamedTuple):
    change: Change
    places: dict[str, Path]
    """Where each file lies that the change names."""
    worktrees: list[Path]


def find_change(layout: Layout, trees: Trees, touched: Mapping[str, bool] | None) -> Found:
    """Return the Worker's change, and make the workspace hold it.

    Args:
        touched: The files of the workspace that were touched since the start, if they are known.
    """
    workspace = layout.workspace
    work = here = _Candidate("workspace", trees.snapshot(workspace, touched), workspace, "HEAD")
    others, notes = [], []
    try:
        if others := list(_elsewhere(trees, layout)):
            work = _choose([here, *others], trees, layout)
    except ChildProcessError as error:  # The Worker may have removed or broken its repository.
        others = []
        notes.append(f"Only the workspace was searched for the work, since {str(error)[:300]}")

    elsewhere = _files_elsewhere([each for each in (here, *others) if each != work], trees, layout)
    ignored = trees.ignored(work.tree, work.folder or workspace)
    if work != here:
        elsewhere = _save_workspace_documents(elsewhere, layout)
        trees.check_out(here.tree, work.tree, workspace)
        _take_over(work, ignored, layout)
    files = list(_file_changes(trees, work.tree))
    places = {file.path: workspace / file.path for file in files}
    change = Change(
        found_in=work.name,
        files=files,
        ignored=dict(islice(ignored.items(), MAX_LISTED)),
        elsewhere=[path for path in elsewhere if path not in places][:MAX_LISTED],
        notes=notes,
    )
    return Found(change, elsewhere | places, [each.folder for each in others if each.folder])


def _files_elsewhere(losers: list[_Candidate], trees: Trees, layout: Layout) -> dict[str, Path]:
    """Return the plans, the submitted documents and the files changed in the other folders."""
    kept = layout.work / PAPERS_FOLDER
    papers = [*sorted(kept.glob("plans/*")), *sorted(kept.glob("submitted/*"))]
    found = {str(path.relative_to(layout.work)): path for path in papers}
    for other in losers:
        if other.folder:
            changed = trees.changed_blobs(other.tree)
            found |= {path: other.folder / path for path in changed if changed[path][1] != "D"}
    return found


def _save_workspace_documents(places: dict[str, Path], layout: Layout) -> dict[str, Path]:
    """Copy aside the documents that checking other work out into the workspace would remove."""
    saved = dict(places)
    for path, place in places.items():
        if place.is_relative_to(layout.workspace) and _NOT_CODE.search(path):
            saved[path] = layout.checks / "documents" / path
            saved[path].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(place, saved[path], follow_symlinks=False)
    return saved


def _take_over(work: _Candidate, ignored: Iterable[str], layout: Layout) -> None:
    """Give the workspace the history of the work, and the ignored files that lay beside it."""
    if work.head.startswith("refs/"):
        _ask_git(layout, "symbolic-ref", "HEAD", work.head)
    else:
        _ask_git(layout, "update-ref", "--no-deref", "HEAD", work.head)
    with suppress(ChildProcessError):  # A branch may have no commit yet, or the index a lock.
        _ask_git(layout, "read-tree", "--reset", "HEAD")
    if not work.folder:
        return
    for path in ignored:
        source, target = work.folder / path, layout.workspace / path
        if source.resolve() == target.resolve():  # A link to the workspace's own dependencies.
            continue
        if is_folder(source):
            copy_into(source, target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            remove(target)
            shutil.copy2(source, target, follow_symlinks=False)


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
                yield _Candidate(
                    name, trees.snapshot(folder), folder, fields.get("branch") or fields["HEAD"]
                )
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
