"""Where bench keeps the files that are not results."""

from __future__ import annotations

import fcntl
import functools
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from orchestrator.errors import StorageError

__all__ = [
    "abandoned",
    "bundled",
    "cache",
    "cache_path",
    "is_free",
    "locked",
    "purge",
    "remove",
    "scratch",
    "scratch_path",
]

_PACKAGE = Path(__file__).parent
_PREFIX = "bench-tmp-"
_SECONDS_TO_LOCK = 60


def bundled(name: str) -> Path:
    """Return `benchmarks` or `images`: inside the package in a wheel, beside it in a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


def cache(name: str) -> Path:
    """Return a cache folder. `bench clean` leaves it alone until this process ends."""
    folder = cache_path(name)
    folder.mkdir(parents=True, exist_ok=True)
    _lock_until_exit(folder)
    return folder


def cache_path(name: str) -> Path:
    return platformdirs.user_cache_path("claude-workflow-bench") / name


@contextmanager
def scratch(name: str, inside: Path | None = None) -> Iterator[Path]:
    """Make a private temporary folder, and remove it afterwards.

    The folder is locked while in use. Even a kill releases the lock, which is how `abandoned`
    tells a killed process's folder from a live one's.
    """
    folder = scratch_path(f"{name}-{secrets.token_hex(4)}", inside)
    folder.mkdir(mode=0o700)
    with locked(folder):
        try:
            yield folder
        finally:
            remove(folder)


def scratch_path(name: str, inside: Path | None = None) -> Path:
    return Path(inside or tempfile.gettempdir()).resolve() / f"{_PREFIX}{name}"


def abandoned(inside: Path | None = None) -> list[Path]:
    """Return this user's scratch folders that no process has locked."""
    found = []
    for folder in sorted(scratch_path("", inside).parent.glob(f"{_PREFIX}*")):
        with suppress(OSError):
            # A new, empty folder may be one that `scratch` is about to lock.
            old = time.time() - folder.lstat().st_mtime > _SECONDS_TO_LOCK
            if (old or any(folder.iterdir())) and is_free(folder):
                found.append(folder)
    return found


def is_free(folder: Path) -> bool:
    """Return whether a folder belongs to this user and no process has locked it."""
    with suppress(OSError), locked(folder):
        return folder.lstat().st_uid == os.getuid()
    return False


def remove(folder: Path) -> None:
    """Remove a folder, even if it has subfolders without read or write permission."""
    if subprocess.run(["rm", "-rf", folder], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


def purge(path: Path) -> None:
    """Remove a file or a folder, or raise `StorageError`."""
    remove(path)
    if path.exists():
        raise StorageError(f"{path} could not be removed. Check who owns what is in it.")


@functools.cache
def _lock_until_exit(folder: Path) -> None:
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a folder, or raise `BlockingIOError` if it is in use."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
