"""Finding the Worker's work in the checking box, and its difference from the base.

The work is the workspace, a worktree or a branch: whichever changes the most lines of code, then
the most lines of anything. The workspace wins a tie. Scores play no part in the choice.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sandbox.contract import Change, FileChange, Layout
from sandbox.git import LITTER, git

__all__ = ["find_change"]

MAX_FILE_PATCH_BYTES = 200_000
MAX_PATCH_BYTES = 4 << 20
MAX_PATCHES = 1000


@dataclass(frozen=True)
class _Candidate:
    name: str
    tree: str
    folder: Path | None
    lines_by_path: dict[str, int | None]

    def size(self) -> tuple[int, int]:
        lines = {path: count or 1 for path, count in self.lines_by_path.items()}
        return sum(count for path, count in lines.items() if _is_code(path)), sum(lines.values())


class _Trees:
    """A repository of our own, so that the Worker's git settings and history do not matter."""

    def __init__(self, layout: Layout, base_tree: str) -> None:
        self._dir = layout.inputs / "trees.git"
        self._base = base_tree
        git(layout.inputs, "init", "--quiet", "--bare", "--template=", str(self._dir))
        (self._dir / "info").mkdir()
        (self._dir / "info" / "exclude").write_text(LITTER)
        pack = layout.base_pack.rename(self._dir / "objects" / "pack" / "pack-base.pack")
        git(self._dir, "index-pack", str(pack))
        theirs = layout.workspace / ".git" / "objects"
        if theirs.is_dir():
            (self._dir / "objects" / "info" / "alternates").write_text(f"{theirs}\n")

    def of_folder(self, name: str, folder: Path) -> _Candidate:
        self._git(folder, "read-tree", self._base)
        paths = self._git(folder, "ls-files", "-z")
        self._git(folder, "update-index", "--remove", "-z", "--stdin", stdin=paths)
        paths = b"".join(os.fsencode(path) + b"\0" for path in self._files(folder))
        self._git(folder, "update-index", "--add", "--replace", "-z", "--stdin", stdin=paths)
        return self.of_tree(name, self._git(folder, "write-tree").decode().strip(), folder)

    def of_tree(self, name: str, tree: str, folder: Path | None = None) -> _Candidate:
        rows = git(self._dir, "diff-tree", "-r", "--numstat", "-z", self._base, tree)
        counts = (row.split("\t", 2) for row in _split(rows))
        lines = {path: None if new == "-" else int(new) + int(old) for new, old, path in counts}
        return _Candidate(name, tree, folder, lines)

    def check_out(self, current: str, tree: str, folder: Path) -> None:
        self._git(folder, "read-tree", current)
        self._git(folder, "read-tree", "--reset", "-u", tree)

    def patch(self, tree: str, path: str) -> bytes:
        return git(self._dir, "diff-tree", "-p", self._base, tree, "--", f":(literal){path}")

    def _git(self, folder: Path, *args: str, stdin: bytes = b"", index: str = "index") -> bytes:
        where = {"GIT_DIR": str(self._dir), "GIT_WORK_TREE": str(folder)}
        return git(folder, *args, stdin=stdin, GIT_INDEX_FILE=str(self._dir / index), **where)

    def _files(self, folder: Path) -> Iterator[str]:
        listed = self._git(folder, "ls-files", "--others", "--exclude-standard", "-z", index="none")
        paths = _split(listed)
        marker = "/pyvenv.cfg"
        environments = tuple(p.removesuffix(marker) + "/" for p in paths if p.endswith(marker))
        for path in paths:
            if not path.endswith("/"):
                if not path.startswith(environments):
                    yield path
            elif (folder / path / ".git").is_dir():  # A project with a repository of its own.
                yield from (path + inner for inner in self._files(folder / path))


def find_change(layout: Layout, base_tree: str) -> tuple[Change, Path]:
    """Return the Worker's change, and the folder that now holds it."""
    layout.workspace.mkdir(exist_ok=True)
    trees = _Trees(layout, base_tree)
    here = trees.of_folder("workspace", layout.workspace)
    candidates = [here]
    with suppress(ChildProcessError):  # The Worker may have removed or broken its repository.
        candidates.extend(_elsewhere(trees, layout))
    work = max(candidates, key=_Candidate.size)
    if work.folder is None:
        trees.check_out(here.tree, work.tree, layout.workspace)
    change = Change(found_in=work.name, files=list(_file_changes(trees, work)))
    return change, work.folder or layout.workspace


def _elsewhere(trees: _Trees, layout: Layout) -> Iterator[_Candidate]:
    def lines(*args: str) -> list[str]:
        output = git(layout.workspace, *args, GIT_DIR=str(layout.workspace / ".git"))
        return os.fsdecode(output).splitlines()

    in_folders = set()
    folder = layout.workspace
    for line in lines("worktree", "list", "--porcelain"):
        key, _, value = line.partition(" ")
        if key == "worktree":
            folder = Path(value)
        if not (folder.is_relative_to(layout.work) and folder.is_dir()):
            continue
        if key == "branch":
            in_folders.add(value)
        elif key == "worktree" and folder != layout.workspace:
            yield trees.of_folder(f"worktree {os.path.relpath(folder, layout.workspace)}", folder)
    # A branch that is merged into the workspace is an earlier state of it, not other work.
    for line in lines(
        "for-each-ref", "--no-merged=HEAD", "--format=%(tree) %(refname)", "refs/heads"
    ):
        tree, ref = line.split()
        if ref not in in_folders:
            yield trees.of_tree(f"branch {ref.removeprefix('refs/heads/')}", tree)


def _file_changes(trees: _Trees, work: _Candidate) -> Iterator[FileChange]:
    room = MAX_PATCH_BYTES
    smallest_first = sorted(work.lines_by_path.items(), key=lambda item: item[1] or 0)
    for count, (path, lines) in enumerate(smallest_first):
        text = None
        if lines is not None and count < MAX_PATCHES:
            patch = trees.patch(work.tree, path)
            if len(patch) <= min(room, MAX_FILE_PATCH_BYTES):
                room -= len(patch)
                text = patch.decode(errors="replace")
        yield FileChange(path=path, lines=lines or 0, patch=text)


def _is_code(path: str) -> bool:
    return not (path.startswith(".") or path.endswith((".md", ".lock", "-lock.json")))


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
