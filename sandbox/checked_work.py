"""The work in a checking box: putting it in place, reading it and laying files over it."""

from __future__ import annotations

import os
import stat
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sandbox.change import find_change
from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, Change, LayOverlay, Versions
from sandbox.delta import restore_from_delta
from sandbox.files import mirror, remove
from sandbox.overlay import Overlay
from sandbox.start import Start
from sandbox.trees import Trees, keep_start_objects

__all__ = ["CheckedWork"]

MAX_READ_BYTES = 2 << 20
MAX_VERSION_BYTES = 8 << 20

_DEPENDENCY_FOLDERS = {"node_modules", "site-packages", "__pycache__", ".git"}


class CheckedWork:
    """The work comes from `restore` and `find_change`, or from `finish_solution`."""

    def __init__(self, layout: Layout, start: Start) -> None:
        self.folder = layout.workspace
        """Where the checks find the work: the workspace, or `sandbox.workdir`."""
        self.touched: list[str] = []
        """The files that the work added, changed or deleted, without installed dependencies."""
        self._layout = layout
        self._start = start
        self._base_tree = ""
        self._places: dict[str, Path] = {}
        self._worktrees: list[str] = []
        self._overlay: Overlay | None = None

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self._layout, self._base_tree)

    def restore(self) -> None:
        keep_start_objects(self._layout)
        subprocess.run(["chmod", "-R", "u+rwX", self._layout.stored_work], capture_output=True)
        restore_from_delta(self._layout, self._start)
        self._layout.workspace.mkdir(exist_ok=True)

    def find_change(
        self, base_tree: str, named: Collection[str] = (), old_branch_trees: Collection[str] = ()
    ) -> Change:
        self._base_tree, workspace = base_tree, self._layout.workspace
        touched = self._start.touched_in_workspace()
        found = find_change(
            self._layout, self._trees, self._may_differ_from_base(touched), named, old_branch_trees
        )
        self._places = found.places
        inside = [each for each in found.worktrees if each.is_relative_to(workspace)]
        self._worktrees = [str(each.relative_to(workspace)) for each in inside]
        if found.change.found_in != "workspace":
            touched = self._start.touched_in_workspace()
        self._note_touched([*touched, *(file.path for file in found.change.files)])
        return found.change

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            remove(self.folder / path)
            with suppress(OSError):  # git too removes the folders that this leaves empty.
                if (parent := (self.folder / path).parent) != self.folder:
                    parent.rmdir()

    def finish_solution(self, base_tree: str) -> None:
        """Give the laid files the present time, as a Worker's edits would have."""
        self._base_tree = base_tree
        touched = self._start.touched_in_workspace()
        for path in filter(touched.get, touched):
            os.utime(self.folder / path, follow_symlinks=False)
        self._note_touched(touched)

    def move_to(self, workdir: Path) -> None:
        """Leave nothing of the image's copy, which a check could find in place of the work."""
        mirror(self.folder, workdir)
        self.folder = workdir

    def read_texts(self, paths: list[str]) -> Iterator[tuple[str, str]]:
        room = MAX_READ_BYTES
        for path in paths:
            place = self._places.get(path)
            if place and (content := _read(place, min(room, MAX_TEXT_BYTES))) is not None:
                room -= len(content)
                text = content.decode("utf-8-sig", errors="replace")
                yield path, text.replace("\r\n", "\n")

    def read_versions(self, path: str) -> Versions:
        start, work = self._trees.read_base_file(path), _read(self.folder / path, MAX_VERSION_BYTES)
        if len(start or b"") > MAX_VERSION_BYTES:
            return Versions(start=None, work=None)
        return Versions(start=start, work=work)

    def lay_overlay(self, request: LayOverlay) -> None:
        originals = self._layout.checks / "originals"
        self._trees.write_base_files(set(request.restore), originals)
        self._overlay = Overlay(self.folder, self._layout.checks)
        # A test runner would find a worktree's copy of the tests too.
        self._overlay.hide([*self._worktrees, *request.restore, *request.remove])
        for folder in (originals, self._layout.root / request.folder):
            if folder.is_dir():
                self._overlay.lay(folder)
                remove(folder)

    def lift_overlay(self) -> None:
        if self._overlay:
            self._overlay.lift()
        self._overlay = None

    def _may_differ_from_base(self, touched: dict[str, bool]) -> dict[str, bool] | None:
        """Add the files that the workflow's set-up changed, which the Worker may have undone."""
        if not self._start.tree:
            return None
        set_up = self._trees.changed_blobs(self._start.tree)
        return {path: f"workspace/{path}" in self._start.files for path in set_up} | touched

    def _note_touched(self, paths: Iterable[str]) -> None:
        worktrees, tracked = tuple(f"{each}/" for each in self._worktrees), self._start.tracked

        def is_a_dependency(path: str) -> bool:
            # A file that `sandbox.setup` made has no original in git that could be restored.
            from_the_image = f"workspace/{path}" in self._start.files and path not in tracked
            return from_the_image or not _DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))

        self.touched = sorted(
            path for path in set(paths) if not (is_a_dependency(path) or path.startswith(worktrees))
        )


def _read(file: Path, max_bytes: int) -> bytes | None:
    """Read a regular file. Under `--local`, a link could lead to any file of the host's."""
    with suppress(OSError):
        status = file.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes:
            return file.read_bytes()
    return None
