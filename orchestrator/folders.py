"""Where bench keeps the files that are not results."""

from __future__ import annotations

import fcntl
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

__all__ = ["abandoned", "bundled", "cache", "held", "is_free", "remove", "scratch", "scratch_path"]

_PACKAGE = Path(__file__).parent
_PREFIX = "bench-tmp-"
_SECONDS_TO_LOCK = 60


def bundled(name: str) -> Path:
    """Return `benchmarks` or `images`: inside the package in a wheel, beside it in a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


def cache(name: str) -> Path:
    """Return a folder whose contents can be made again."""
    folder = platformdirs.user_cache_path("claude-workflow-bench") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch(name: str, inside: Path | None = None) -> Iterator[Path]:
    """Make a private temporary folder, and remove it afterwards.

    It is locked meanwhile. The lock ends with the process, however that ends, which is how
    `abandoned` tells a killed process's folder from a live one's.
    """
    folder = scratch_path(f"{name}-{secrets.token_hex(4)}", inside)
    folder.mkdir(mode=0o700)
    with held(folder):
        yield folder


def scratch_path(name: str, inside: Path | None = None) -> Path:
    return Path(inside or tempfile.gettempdir()).resolve() / f"{_PREFIX}{name}"


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Lock a scratch folder, and remove it afterwards.

    Raises:
        BlockingIOError: If it is in use.
    """
    with _locked(folder, fcntl.LOCK_EX):
        try:
            yield
        finally:
            remove(folder)


def abandoned(inside: Path | None = None) -> list[Path]:
    """Return this user's scratch folders that no process holds."""
    found = []
    for folder in sorted(scratch_path("", inside).parent.glob(f"{_PREFIX}*")):
        with suppress(OSError):
            # An empty one may be between its making and its locking.
            old = time.time() - folder.lstat().st_mtime > _SECONDS_TO_LOCK
            if (old or any(folder.iterdir())) and is_free(folder):
                found.append(folder)
    return found


def is_free(folder: Path) -> bool:
    """Tell whether a folder is this user's, and held by no process."""
    with suppress(OSError), _locked(folder, fcntl.LOCK_SH):
        return folder.lstat().st_uid == os.getuid()
    return False


def remove(folder: Path) -> None:
    """Remove a folder, even if it holds some that cannot be entered or emptied."""
    if subprocess.run(["rm", "-rf", folder], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
