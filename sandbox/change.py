"""Finding the Worker's work in the checking box, and its difference from the base.

The rule for choosing among the workspace, worktrees and branches is fixed, and scores play no part
in it. The manual states it. The chosen work is brought to the workspace, where the checks run.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, PAPERS_FOLDER, Change, FileChange
from sandbox.files import copy_over
from sandbox.git import git, list_worktrees
from sandbox.relevance import by_relevance, is_code, is_named, is_source
from sandbox.trees import ENVIRONMENT, Trees

__all__ = ["Found", "find_change"]

MAX_PATCH_BYTES = 4 << 20
MAX_PATCHES = 1000
MAX_COMMITS = 1000
MAX_LISTED = 1000

_STATUS: dict[str, Literal["new", "changed", "deleted"]] = {"A": "new", "D": "deleted"}


@dataclass(frozen=True)
class _Candidate:
    """A place where the Worker may have left its work."""

    name: str
    tree: str
    folder: Path | None
    """None for a branch that is not checked out."""
    head: str
    """The branch's full name, or a commit."""


_Changes = dict[_Candidate, dict[str, str]]
"""For each candidate, the content id of each file that it changes."""


class Found(NamedTuple):
    change: Change
    places: dict[str, Path]
    """Where each file lies that the change names."""
    worktrees: list[Path]


def find_change(
    layout: Layout,
    trees: Trees,
    touched: Mapping[str, bool] | None,
    named: Collection[str],
    old_branch_trees: Collection[str] = (),
) -> Found:
    """Return the Worker's change, and make the workspace hold it.

    Args:
        touched: The files of the workspace that were touched since the start, if they are known.
        named: The files that the task mentions, in lower case.
        old_branch_trees: The trees of the branches that were there before the Worker began.
    """
    workspace = layout.workspace
    here = _Candidate("workspace", trees.snapshot(workspace, touched), workspace, "HEAD")
    work, others, notes = _search(here, trees, layout, named, old_branch_trees)
    elsewhere = _files_elsewhere([each for each in (here, *others) if each != work], trees, layout)
    ignored = trees.ignored(work.tree, work.folder or workspace)
    if work != here:
        elsewhere = _save_workspace_documents(elsewhere, layout)
        trees.check_out(here.tree, work.tree, workspace)
        _take_over(work, ignored, layout)
    files = list(_file_changes(trees, work.tree, named))
    places = {file.path: workspace / file.path for file in files}
    change = Change(
        found_in=work.name,
        searched=[each.name for each in (here, *others)],
        files=files,
        ignored=dict(islice(ignored.items(), MAX_LISTED)),
        elsewhere=[path for path in elsewhere if path not in places][:MAX_LISTED],
        notes=notes,
    )
    worktrees = [each.folder for each in others if each.folder]
    # A virtual environment holds the path that it was made at, so its worktree has to stay there.
    staying = work.folder if ENVIRONMENT in ignored.values() else None
    elsewhere = _move_out_of_workspace([w for w in worktrees if w != staying], elsewhere, layout)
    return Found(change, elsewhere | places, worktrees)


def _search(
    here: _Candidate,
    trees: Trees,
    layout: Layout,
    named: Collection[str],
    old_trees: Collection[str],
) -> tuple[_Candidate, list[_Candidate], list[str]]:
    """Return the work, the candidates other than the workspace, and notes on the choice."""
    try:
        found = (x for x in _elsewhere(trees, layout) if x.folder or x.tree not in old_trees)
        others = [_without_borrowed(each, here, trees, layout) for each in found]
        work, rivals = _choose([here, *others], trees, layout, named) if others else (here, [])
    except ChildProcessError as error:  # The Worker may have removed or broken its repository.
        return here, [], [f"Only the workspace was searched for the work, since {str(error)[:300]}"]
    return work, others, [f"Other code, in the {each.name}, was not scored." for each in rivals[:3]]


def _without_borrowed(
    other: _Candidate, here: _Candidate, trees: Trees, layout: Layout
) -> _Candidate:
    """Drop the links by which a worktree borrows ignored files, such as `node_modules`.

    git does not ignore a link to a folder. Checked out, the link would replace that very folder.
    """
    links = [path for path in trees.new_links(other.tree) if (layout.workspace / path).exists()]
    if links:
        in_workspace = trees.changed_blobs(here.tree)
        links = [path for path in links if path not in in_workspace]
        return replace(other, tree=trees.without(other.tree, links, layout.workspace))
    return other


def _move_out_of_workspace(
    worktrees: list[Path], places: dict[str, Path], layout: Layout
) -> dict[str, Path]:
    """Move away the worktrees in which a check would find a second copy of the project.

    Returns where the files of `places` lie afterwards.
    """
    moved = dict(places)
    for number, folder in enumerate(sorted(worktrees)):
        if folder.is_relative_to(layout.workspace) and folder.is_dir():
            target = layout.checks / "worktrees" / str(number)
            os.renames(folder, target)
            inside = (path for path, place in places.items() if place.is_relative_to(folder))
            moved |= {path: target / places[path].relative_to(folder) for path in inside}
    return moved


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
        if place.is_relative_to(layout.workspace) and not is_code(path):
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
        # A link may lead to the workspace's own dependencies.
        if source.resolve() != target.resolve():
            copy_over(source, target)


def _elsewhere(trees: Trees, layout: Layout) -> Iterator[_Candidate]:
    in_folders = set()
    for fields in list_worktrees(layout.workspace, GIT_DIR=str(layout.workspace / ".git")):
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


def _choose(
    candidates: list[_Candidate], trees: Trees, layout: Layout, named: Collection[str]
) -> tuple[_Candidate, list[_Candidate]]:
    """Return the candidate that is the work, and those whose code in other files is passed over."""
    changes = {
        each: {path: blob for path, (blob, _) in trees.changed_blobs(each.tree).items()}
        for each in candidates
    }
    code = {
        each: {path: blob for path, blob in blobs.items() if is_code(path)}
        for each, blobs in changes.items()
    }
    changes = code if any(code.values()) else changes
    latest = _not_superseded(changes, layout)
    # Whatever else lies about, the work is where a file that the task names was changed.
    on_task = [each for each in latest if any(is_named(path, named) for path in changes[each])]
    chosen = _largest({each: changes[each] for each in on_task or latest}, candidates[0], trees)
    return chosen, [each for each in latest if code[each].keys() - code[chosen].keys()]


def _not_superseded(changes: _Changes, layout: Layout) -> list[_Candidate]:
    """Return the candidates that no other builds on."""
    candidates = list(changes)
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

    latest = [
        each
        for each in candidates
        if not any(builds_on(other, each) and not builds_on(each, other) for other in candidates)
    ]
    return latest or candidates


def _largest(changes: _Changes, workspace: _Candidate, trees: Trees) -> _Candidate:
    """Return the candidate with the most changed lines, unless the workspace has all its files."""

    def size(candidate: _Candidate) -> int:
        lines = trees.changed_lines(candidate.tree)
        return sum(sum(lines[path] or ()) or 1 for path in changes[candidate])

    largest = max(changes, key=size)
    covers = workspace in changes and changes[workspace].keys() >= changes[largest].keys()
    return workspace if covers else largest


def _file_changes(trees: Trees, tree: str, named: Collection[str]) -> Iterator[FileChange]:
    lines_by_path, blobs = trees.changed_lines(tree), trees.changed_blobs(tree)
    sizes = {path: sum(lines or ()) for path, lines in lines_by_path.items()}
    room, patches = MAX_PATCH_BYTES, 0
    for path in by_relevance(sizes, named):
        text = None
        if lines_by_path[path] is not None and patches < MAX_PATCHES:
            patches += 1
            patch = trees.patch(tree, path)
            if len(patch) <= min(room, MAX_TEXT_BYTES):
                room -= len(patch)
                text = patch.decode(errors="replace")
        added, removed = lines_by_path[path] or (None, None)
        status = _STATUS.get(blobs[path][1], "changed")
        yield FileChange(
            path=path,
            patch=text,
            added=added,
            removed=removed,
            status=status,
            is_source=is_source(path),
        )


def _ask_git(layout: Layout, *args: str) -> str:
    return os.fsdecode(git(layout.workspace, *args, GIT_DIR=str(layout.workspace / ".git")))
