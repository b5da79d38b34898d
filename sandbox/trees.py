"""Folders and commits of the Worker's, as git trees that can be held against the base."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sandbox.contract import Layout
from sandbox.git import LITTER, git

__all__ = ["Trees"]

_ENVIRONMENT = "a virtual environment"
_CACHE = re.compile(r"(^|/)(__pycache__/|\.\w+_cache/|\.hypothesis/|\.DS_Store$)|\.pyc$")


class Trees:
    """A repository of our own, so that the Worker's git settings and history do not matter."""

    def __init__(self, layout: Layout, base_tree: str) -> None:
        self._dir = layout.inputs / "trees.git"
        self._base = base_tree
        self._environments: list[Path] = []
        self._indexed = ""
        git(layout.inputs, "init", "--quiet", "--bare", "--template=", str(self._dir))
        (self._dir / "info").mkdir()
        (self._dir / "info" / "exclude").write_text(LITTER)
        pack = layout.base_pack.rename(self._dir / "objects" / "pack" / "pack-base.pack")
        git(self._dir, "index-pack", str(pack))
        theirs = layout.workspace / ".git" / "objects"
        if theirs.is_dir():
            (self._dir / "objects" / "info" / "alternates").write_text(f"{theirs}\n")

    def snapshot(self, folder: Path) -> str:
        """Return the tree of a folder: the base's files as they are now, and the new ones."""
        try:
            return self._snapshot(folder)
        except ChildProcessError:  # git refuses files that a `.gitattributes` describes wrongly.
            (self._dir / "info" / "attributes").write_text("* !working-tree-encoding\n")
            return self._snapshot(folder)

    def _snapshot(self, folder: Path) -> str:
        self._git(folder, "read-tree", self._base)
        self._git(folder, "add", "--update")
        paths = b"".join(os.fsencode(path) + b"\0" for path in self._files(folder))
        self._git(folder, "update-index", "--add", "--replace", "-z", "--stdin", stdin=paths)
        self._indexed = self._git(folder, "write-tree").decode().strip()
        return self._indexed

    def ignored(self, tree: str, folder: Path) -> dict[str, str]:
        """Return what the folder holds beyond its tree and tools' caches, and why."""
        if tree != self._indexed:
            self._git(folder, "read-tree", tree)
        flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        paths = _split(self._git(folder, "ls-files", *flags))
        reasons = {
            path: _ENVIRONMENT if (folder / path / "pyvenv.cfg").exists() else "ignored by git"
            for path in paths
            if not _CACHE.search(path) and not _holds_only_caches(folder / path)
        }
        ours = (each for each in self._environments if each.is_relative_to(folder))
        return reasons | {f"{each.relative_to(folder)}/": _ENVIRONMENT for each in ours}

    def changed_lines(self, tree: str) -> dict[str, tuple[int, int] | None]:
        """Return the lines added and deleted in each changed file; None for a binary one."""
        rows = _split(git(self._dir, "diff-tree", "-r", "--numstat", "-z", self._base, tree))
        counts = (row.split("\t", 2) for row in rows)
        return {path: None if new == "-" else (int(new), int(old)) for new, old, path in counts}

    def changed_blobs(self, tree: str) -> dict[str, tuple[str, str]]:
        """Return the new content id of each changed file, and git's letter for the change."""
        fields = _split(git(self._dir, "diff-tree", "-r", "-z", self._base, tree))
        rows = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {path: (row[3], row[4]) for row, path in rows}

    def patch(self, tree: str, path: str) -> bytes:
        return git(self._dir, "diff-tree", "-p", self._base, tree, "--", f":(literal){path}")

    def check_out(self, current: str, tree: str, folder: Path) -> None:
        self._git(folder, "read-tree", current)
        self._git(folder, "read-tree", "--reset", "-u", tree)
        self._indexed = tree

    def _git(self, folder: Path, *args: str, stdin: bytes = b"", index: str = "index") -> bytes:
        where = {"GIT_DIR": str(self._dir), "GIT_WORK_TREE": str(folder)}
        return git(folder, *args, stdin=stdin, GIT_INDEX_FILE=str(self._dir / index), **where)

    def _files(self, folder: Path) -> Iterator[str]:
        listed = self._git(folder, "ls-files", "--others", "--exclude-standard", "-z", index="none")
        paths = _split(listed)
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
                yield from (path + inner for inner in self._files(folder / path))


def _holds_only_caches(path: Path) -> bool:
    return path.is_dir() and all(_CACHE.search(f"{each.name}/") for each in path.iterdir())


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
