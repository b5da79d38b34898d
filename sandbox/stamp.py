"""Digests the Worker's files, so that the host can tell whether they have changed."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from sandbox.contract import LITTER

__all__ = ["Stamper"]

MAX_READ_BYTES = 8 << 20
_SKIPPED = {".git", *(line.rstrip("/") for line in LITTER.split())}


class Stamper:
    """Digests recently changed files by content, so that rewriting one as it was is no change."""

    def __init__(self) -> None:
        self._since = time.time() - 1

    def stamp(self, roots: list[Path]) -> str:
        digest = hashlib.sha256()
        for root in roots:
            for folder, folders, files in os.walk(root):
                folders[:] = sorted(set(folders) - _SKIPPED)
                for path in (Path(folder, name) for name in sorted(set(files) - _SKIPPED)):
                    with suppress(OSError):
                        digest.update(os.fsencode(path) + self._content(path))
        return digest.hexdigest()

    def _content(self, path: Path) -> bytes:
        info = path.lstat()
        fresh = info.st_ctime >= self._since
        if fresh and stat.S_ISREG(info.st_mode) and info.st_size <= MAX_READ_BYTES:
            return b"%d %s" % (info.st_mode, path.read_bytes())
        return b"%d" % info.st_ctime_ns
