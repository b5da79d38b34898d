"""Folders and commits of the Worker's, as git trees that can be compared with the base."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from sandbox.contract import LITTER, Layout
from sandbox.git import git, split_paths

__all__ = ["ENVIRONMENT", "Trees", "keep_start_objects"]

ENVIRONMENT = "a virtual environment"
_CACHE = re.compile(r"(^|/)(__pycache__/|\.\w+_cache/|\.hypothesis/|\.DS_Store$)|\.pyc$")


def keep_start_objects(layout: Layout) -> None:
    """Link the start's git objects into our own repository, before the work can delete them."""
    objects = layout.workspace / ".git" / "objects"
    if objects.is_dir():
        shutil.copytree(objects, _git_dir(layout) / "objects", copy_function=os.link)


class Trees:
    """A repository of our own, so that the Worker's git settings and history do not matter."""

    def __init__(self, layout: Layout, base_tree: str) -> None:
        self._dir = _git_dir(layout)
        self._base = base_tree
        self._environments: list[Path] = []
        self._indexed = ""
        git(layout.work, "init", "--quiet", "--bare", "--template=", str(self._dir))
        (self._dir / "info").mkdir(exist_ok=True)
        (self._dir / "info" / "exclude").write_text(LITTER)
        if layout.base_pack.exists():
            pack = layout.base_pack.rename(self._dir / "objects" / "pack" / "pack-base.pack")
            git(self._dir, "index-pack", str(pack))
        theirs = layout.workspace / ".git" / "objects"
        if theirs.is_dir():
            (self._dir / "objects" / "info" / "alternates").write_text(f"{theirs}\n")

    def snapshot(self, folder: Path, touched: Mapping[str, bool] | None = None) -> str:
        """Return the tree of a folder: the base's files as they are now, and the new ones.

        Args:
            touched: The only files that can differ from the base, and whether each exists. Without
                it, every file is read.
        """
        try:
            return self._snapshot(folder, touched)
        except ChildProcessError:  # git refuses files that a `.gitattributes` describes wrongly.
            (self._dir / "info" / "attributes").write_text("* !working-tree-encoding\n")
            return self._snapshot(folder, touched)

    def _snapshot(self, folder: Path, touched: Mapping[str, bool] | None) -> str:
        self._git(folder, "read-tree", self._base)
        paths = list(self._unignored_files(folder))
        if touched is None:
            self._git(folder, "add", "--update")
        else:
            tracked = [path for path in self._indexed_files(folder) if path in touched]
            self._git(folder, "update-index", "--force-remove", "-z", "--stdin", paths=tracked)
            paths = [path for path in [*tracked, *paths] if touched.get(path)]
        self._git(folder, "update-index", "--add", "--replace", "-z", "--stdin", paths=paths)
        self._indexed = self._git(folder, "write-tree").decode().strip()
        return self._indexed

    def ignored(self, tree: str, folder: Path) -> dict[str, str]:
        """Return what the folder holds beyond its tree and tools' caches, and why."""
        if tree != self._indexed:
            self._git(folder, "read-tree", tree)
        flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        paths = split_paths(self._git(folder, "ls-files", *flags))
        reasons = {
            path: ENVIRONMENT if (folder / path / "pyvenv.cfg").exists() else "ignored by git"
            for path in paths
            if not _CACHE.search(path) and not _holds_only_caches(folder / path)
        }
        ours = (each for each in self._environments if each.is_relative_to(folder))
        return reasons | {f"{each.relative_to(folder)}/": ENVIRONMENT for each in ours}

    def changed_lines(self, tree: str) -> dict[str, tuple[int, int] | None]:
        """Return the lines added and deleted in each changed file; None for a binary one."""
        rows = split_paths(git(self._dir, "diff-tree", "-r", "--numstat", "-z", self._base, tree))
        counts = (row.split("\t", 2) for row in rows)
        return {path: None if new == "-" else (int(new), int(old)) for new, old, path in counts}

    def changed_blobs(self, tree: str) -> dict[str, tuple[str, str]]:
        """Return the new content id of each changed file, and git's letter for the change."""
        fields = split_paths(git(self._dir, "diff-tree", "-r", "-z", self._base, tree))
        rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {path: (row[3], row[4]) for row, path in rows}

    def new_links(self, tree: str) -> list[str]:
        """Return the symbolic links that a tree has and the base lacks."""
        fields = split_paths(git(self._dir, "diff-tree", "-r", "-z", self._base, tree))
        rows = zip(fields[::2], fields[1::2], strict=True)
        return [path for modes, path in rows if modes.startswith(":000000 120000")]

    def without(self, tree: str, paths: Collection[str], folder: Path) -> str:
        """Return a tree that lacks some files of another."""
        self._git(folder, "read-tree", tree)
        self._git(folder, "update-index", "--force-remove", "-z", "--stdin", paths=paths)
        self._indexed = self._git(folder, "write-tree").decode().strip()
        return self._indexed

    def patch(self, tree: str, path: str) -> bytes:
        return git(self._dir, "diff-tree", "-p", self._base, tree, "--", f":(literal){path}")

    def check_out(self, current: str, tree: str, folder: Path) -> None:
        """Turn a folder that holds the tree `current` into `tree`."""
        self._git(folder, "read-tree", current)
        self._git(folder, "update-index", "-q", "--refresh")  # Or every file is written again.
        self._git(folder, "read-tree", "--reset", "-u", tree)
        self._indexed = tree

    def write_base_files(self, paths: Collection[str], folder: Path) -> None:
        """Write those of the paths that the base has into a folder, as the base has them."""
        folder.mkdir(parents=True, exist_ok=True)
        self._git(folder, "read-tree", self._base, index="base-index")
        known = [path for path in self._indexed_files(folder, "base-index") if path in paths]
        self._git(folder, "checkout-index", "-f", "-z", "--stdin", paths=known, index="base-index")

    def read_base_file(self, path: str) -> bytes | None:
        try:
            return git(self._dir, "cat-file", "blob", f"{self._base}:{path}")
        except ChildProcessError:
            return None

    def _git(
        self, folder: Path, *args: str, paths: Iterable[str] = (), index: str = "index"
    ) -> bytes:
        where = {"GIT_DIR": str(self._dir), "GIT_WORK_TREE": str(folder)}
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return git(folder, *args, stdin=stdin, GIT_INDEX_FILE=str(self._dir / index), **where)

    def _indexed_files(self, folder: Path, index: str = "index") -> list[str]:
        return split_paths(self._git(folder, "ls-files", "-z", index=index))

    def _unignored_files(self, folder: Path) -> Iterator[str]:
        """Yield a folder's files, without ignored ones and those of virtual environments."""
        listed = self._git(folder, "ls-files", "--others", "--exclude-standard", "-z", index="none")
        paths = split_paths(listed)
        marker = "/pyvenv.cfg"
        environments = tuple(p.removesuffix(marker) + "/" for p in paths if p.endswith(marker))
        if "pyvenv.cfg" in paths:  # The folder itself was made one.
            environments += ("bin/", "include/", "lib/")
        self._environments += [folder / each for each in environments]
        for path in paths:
            if not path.endswith("/"):
                if not path.startswith(environments):
                    yield path
            elif (folder / path / ".git").is_dir():  # A project with a repository of its own.
                yield from (path + inner for inner in self._unignored_files(folder / path))


def _git_dir(layout: Layout) -> Path:
    return layout.checks / "trees.git"


def _holds_only_caches(path: Path) -> bool:
    return path.is_dir() and all(_CACHE.search(f"{each.name}/") for each in path.iterdir())
