"""Copying and clearing folders that a Worker, or an image, has filled."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

__all__ = ["copy_into", "copy_over", "is_folder", "mirror", "remove"]


def copy_into(source: Path, target: Path) -> None:
    """Lay a folder's files over another's, without repositories.

    Sockets, pipes and what cannot be read are passed over. Any other failure, such as a full disk,
    is raised: part of the work must never be scored as the whole.
    """
    target.mkdir(parents=True, exist_ok=True)
    for child in _children(source):
        copy = target / child.name
        if child in (target, copy):  # The target lies in the source, or is the source.
            continue
        if is_folder(child) and os.access(child, os.R_OK | os.X_OK):
            new = not copy.is_dir()
            if new:
                copy.unlink(missing_ok=True)
            copy_into(child, copy)
            if new:
                shutil.copystat(child, copy)
        elif child.is_symlink() or (child.is_file() and os.access(child, os.R_OK)):
            remove(copy)
            shutil.copy2(child, copy, follow_symlinks=False)


def copy_over(source: Path, target: Path) -> None:
    """Copy a file or a link in place of another, or lay a folder over another."""
    if is_folder(source):
        copy_into(source, target)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        remove(target)
        shutil.copy2(source, target, follow_symlinks=False)


def mirror(source: Path, target: Path) -> None:
    """Make a folder's files those of another. It keeps its own repository, mode and dates."""
    if not source.is_relative_to(target):
        for child in _children(target):
            remove(child)
    copy_into(source, target)


def _children(folder: Path) -> list[Path]:
    return [each for each in folder.iterdir() if each.name != ".git"]


def is_folder(path: Path) -> bool:
    """Tell whether a path is a folder itself, and no link to one."""
    return not path.is_symlink() and path.is_dir()


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it exists."""
    if is_folder(path):
        try:
            shutil.rmtree(path)
        except PermissionError:
            subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
            shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
