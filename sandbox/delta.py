"""Reducing `/work` to what differs from the start, and making it whole again for the checks.

The reduced folder holds a manifest of what its files cannot show, such as deletions. An archive
without a manifest holds the whole folder. That is the case if the box died before it was reduced.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from sandbox.contract import Layout
from sandbox.files import is_folder, remove
from sandbox.git import git
from sandbox.start import Start, walk

__all__ = ["MANIFEST", "reduce_to_delta", "restore_from_delta"]

MANIFEST = ".bench/delta.msgpack"

_INDEX = "workspace/.git/index"
_GIT_OBJECT = re.compile(r"workspace/\.git/objects/(pack|[0-9a-f]{2})/")
_Files = dict[str, os.stat_result]


class _Manifest(msgspec.Struct):
    """Paths are bytes, since a file's name need not be text."""

    deleted: list[bytes] = []
    modified_times: dict[bytes, int] = {}
    """For files that were rewritten with the content that they had."""
    worktrees: dict[bytes, list[bytes]] = {}
    """For each git worktree, the tracked files in which it differs from the start."""
    index_tree: str | None = None
    """The tree that git's index held. The index itself is as long as the list of all files."""


def reduce_to_delta(layout: Layout, start: Start, *, keep_build_caches: bool) -> None:
    """Delete from the work folder all that `restore_from_delta` can bring back."""
    manifest = _Manifest(index_tree=_index_tree(layout) if start.tree else None)
    now = dict(walk(layout.work))
    caches = () if keep_build_caches else tuple(_build_caches(now, start))
    manifest.deleted = [
        os.fsencode(path)
        for path, then in start.files.items()
        if not path.startswith(caches) and not _is_same_kind(then, now.get(path))
    ]
    redundant = {path for path in now if f"{path}/".startswith(caches)}
    redundant.update(_same_as_start(layout, start, now, manifest))
    redundant.update(_same_in_worktrees(layout, start, now, manifest))
    if manifest.index_tree:
        redundant.add(_INDEX)

    # The manifest comes first, so that the folder is a valid delta wherever a kill stops the rest.
    partial = layout.work / f"{MANIFEST}.partial"
    partial.parent.mkdir(exist_ok=True)
    partial.write_bytes(msgspec.msgpack.encode(manifest))
    partial.replace(layout.work / MANIFEST)
    root = str(layout.work)
    for path in reversed(now):  # Children come before their folder.
        if path in redundant:
            delete = os.rmdir if stat.S_ISDIR(now[path].st_mode) else os.unlink
            with suppress(OSError):  # A folder that still holds a changed file stays.
                delete(f"{root}/{path}")


def restore_from_delta(layout: Layout, start: Start) -> None:
    """Turn the start into what the Worker left, from the run's unpacked archive."""
    stored = layout.stored_work / layout.work.name
    if not (stored / MANIFEST).is_file():
        remove(layout.workspace)
        _merge(stored, layout.work)
        return
    manifest = msgspec.msgpack.decode((stored / MANIFEST).read_bytes(), type=_Manifest)
    for folder, different in manifest.worktrees.items():
        for name in start.tracked.keys() - map(os.fsdecode, different):
            copy = stored / os.fsdecode(folder) / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(layout.workspace / name, copy)
    for path in reversed(manifest.deleted):
        if os.fsdecode(path) in start.files:
            remove(layout.work / os.fsdecode(path))
    _merge(stored, layout.work)
    for path, time in manifest.modified_times.items():
        os.utime(layout.work / os.fsdecode(path), ns=(time, time))
    if manifest.index_tree:
        with suppress(ChildProcessError):  # The Worker's git settings may need its home folder.
            git(layout.workspace, "read-tree", "--reset", manifest.index_tree)


def _index_tree(layout: Layout) -> str | None:
    try:
        return git(layout.workspace, "write-tree").decode().strip()
    except (ChildProcessError, FileNotFoundError):  # A merge conflict, or a broken repository.
        return None


def _build_caches(now: _Files, start: Start) -> Iterator[str]:
    """Yield the folders that tools fill again by themselves, each with a slash at its end."""
    for path in now:
        folder, _, name = path.rpartition("/")
        if name == "__pycache__":
            yield f"{path}/"
        elif name == "CACHEDIR.TAG" and "/" in folder:  # Cargo, pytest and others write this.
            is_environment = f"{folder}/pyvenv.cfg" in now
            if not is_environment and path.removeprefix("workspace/") not in start.tracked:
                yield f"{folder}/"


def _is_same_kind(then: os.stat_result, now: os.stat_result | None) -> bool:
    return now is not None and stat.S_IFMT(now.st_mode) == stat.S_IFMT(then.st_mode)


def _same_as_start(layout: Layout, start: Start, now: _Files, manifest: _Manifest) -> Iterator[str]:
    """Yield the folders that the start has too, and the files that it has with the same content."""
    for path, then in start.files.items():
        status = now.get(path)
        if not status or not _is_same_kind(then, status):
            continue
        # git renews the times of its objects, but their names stand for their contents.
        if (
            start.is_untouched(path, status)
            or stat.S_ISDIR(then.st_mode)
            or _GIT_OBJECT.match(path)
        ):
            yield path
        elif start.has_tracked_content(path.removeprefix("workspace/"), layout.work / path, status):
            if status.st_mtime_ns != then.st_mtime_ns:
                manifest.modified_times[os.fsencode(path)] = status.st_mtime_ns
            yield path


def _same_in_worktrees(
    layout: Layout, start: Start, now: _Files, manifest: _Manifest
) -> Iterator[str]:
    """Yield the files of git worktrees that are copies of the start's."""
    for pointer, pointer_status in now.items():
        folder, _, name = pointer.rpartition("/")
        if name != ".git" or not stat.S_ISREG(pointer_status.st_mode) or folder == "workspace":
            continue
        different = manifest.worktrees[os.fsencode(folder)] = []
        for name in start.tracked:
            path = f"{folder}/{name}"
            if path in now and start.has_tracked_content(name, layout.work / path, now[path]):
                yield path
            else:
                different.append(os.fsencode(name))


def _merge(source: Path, target: Path) -> None:
    """Move a folder's contents into another folder, in place of the files of the same names."""
    for child in list(source.iterdir()):
        place = target / child.name
        if is_folder(child) and is_folder(place):
            _merge(child, place)
        else:
            remove(place)
            child.rename(place)
