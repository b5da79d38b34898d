"""The start: the files of `/work` once the task's repository has been unpacked.

The host stores the repository once for all its runs, so a run exports only what differs from it.
"""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sandbox.contract import Layout
from sandbox.git import git, split_paths

__all__ = ["Start", "walk"]


class Start:
    """Tells what has changed since `mark`. Paths are relative to the work folder."""

    def __init__(self, layout: Layout) -> None:
        self.tree: str | None = None
        """The git tree of the repository, if the task has one."""
        self.files: dict[str, os.stat_result] = {}
        """Every file and folder."""
        self._layout = layout
        self._git_listing = b""

    def mark(self) -> None:
        workspace = self._layout.workspace
        if (workspace / ".git").is_dir():
            self.tree = git(workspace, "rev-parse", "HEAD^{tree}").decode().strip()
            self._git_listing = git(workspace, "ls-files", "--stage", "-z")
            self._outdate_the_images_build()
        self.files = dict(walk(self._layout.work))

    @cached_property
    def tracked(self) -> dict[str, str]:
        """The git mode and blob of each tracked file, by its path in the workspace."""
        return _parse_listing(self._git_listing)

    def is_in_repository(self) -> bool:
        """Tell whether the workspace's repository has the start's tree. Set-up may replace it."""
        try:
            git(self._layout.workspace, "cat-file", "-e", self.tree or "")
        except ChildProcessError:
            return False
        return True

    def is_untouched(self, path: str, now: os.stat_result) -> bool:
        """Tell whether a file is still the very one that was unpacked."""
        then = self.files.get(path)
        return then is not None and _identity(then) == _identity(now)

    def has_tracked_content(self, name: str, file: Path, now: os.stat_result) -> bool:
        """Tell whether a file holds exactly what the tracked file `name` held."""
        then = self.files.get(f"workspace/{name}")
        if not then or name not in self.tracked or not stat.S_ISREG(now.st_mode):
            return False
        if (then.st_mode, then.st_size) != (now.st_mode, now.st_size):
            return False
        blob = hashlib.sha1(b"blob %d\0" % now.st_size, usedforsecurity=False)
        with file.open("rb") as content:
            return self.tracked[name].endswith(
                hashlib.file_digest(content, lambda: blob).hexdigest()
            )

    def touched_in_workspace(self) -> dict[str, bool]:
        """Return the workspace's touched files by their path there, and whether each exists."""
        now = dict(walk(self._layout.work, "workspace"))
        touched = {}
        for path in now.keys() | self.files.keys():
            status = now.get(path)
            is_file = status is not None and not stat.S_ISDIR(status.st_mode)
            was_file = path in self.files and not stat.S_ISDIR(self.files[path].st_mode)
            if (is_file or was_file) and not (status and self.is_untouched(path, status)):
                touched[path] = is_file
        return {
            path.removeprefix("workspace/"): exists
            for path, exists in touched.items()
            if path.startswith("workspace/") and not path.startswith("workspace/.git/")
        }

    def _outdate_the_images_build(self) -> None:
        """Give the present time to files that differ from those that the image was built from.

        Tasks share an image, which may hold what `sandbox.setup` compiled from an earlier commit.
        Cargo and make go by modification times, and would test that build in place of the work.
        """
        record = self._layout.inputs / "setup-checkout"
        if record.exists():
            built_from = _parse_listing(record.read_bytes())
            record.unlink()
            for name, blob in self.tracked.items():
                if built_from.get(name) != blob:
                    with suppress(FileNotFoundError):  # A submodule that was left out.
                        os.utime(self._layout.workspace / name, follow_symlinks=False)


def walk(root: Path, below: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path from `root` and the status of all that lies in a folder, parents first.

    A folder that its owner locked is opened, or its files would seem to have been deleted.
    """
    with os.scandir(root / below) as entries:
        children = [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    for name, status in children:
        path = f"{below}/{name}" if below else name
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            if status.st_mode & 0o700 != 0o700:
                (root / path).chmod(status.st_mode | 0o700)
            yield from walk(root, path)


def _identity(status: os.stat_result) -> tuple[int, ...]:
    # No program can set the change time, and a folder's move shows in its files' inode numbers.
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size


def _parse_listing(listing: bytes) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in split_paths(listing))
    return {name: fields.rpartition(" ")[0] for fields, name in rows}
