"""Replacing files of the work for the time of one check."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sandbox.files import is_folder, remove
from sandbox.start import walk

__all__ = ["Overlay"]


class Overlay:
    """Changes a folder so that `lift` can put back what was there.

    No link that the Worker left is followed. What is laid or put back gets the present time, so
    that build tools notice it.
    """

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder = folder
        self._storage = Path(tempfile.mkdtemp(dir=scratch))
        self._set_aside: list[tuple[Path, Path | None]] = []
        """Each place, and where its file is kept. None if the work has none there."""

    def hide(self, paths: Iterable[str]) -> None:
        for path in paths:
            place = self._folder / path
            if not self._obstacle(place) and not self._move_aside(place):
                self._set_aside.append((place, None))

    def lay(self, source: Path) -> None:
        """Move a folder's files over the work."""
        for path, status in list(walk(source)):
            if not stat.S_ISDIR(status.st_mode):
                place = self._folder / path
                self._move_aside(self._obstacle(place) or place)
                _move(source / path, place)

    def lift(self) -> None:
        """Put back the files of the work. What the overlay added stays, for later checks."""
        for place, stored in reversed(self._set_aside):
            if not self._obstacle(place):
                remove(place)
                if stored:
                    _move(stored, place)

    def _obstacle(self, place: Path) -> Path | None:
        """Return the file or link that stands where one of a path's folders should be."""
        folders = [self._folder / each for each in place.relative_to(self._folder).parents]
        in_the_way = (f for f in reversed(folders[:-1]) if os.path.lexists(f) and not is_folder(f))
        return next(in_the_way, None)

    def _move_aside(self, place: Path) -> bool:
        """Move away what lies at a place, and tell whether anything did."""
        if not os.path.lexists(place):
            return False
        stored = self._storage / str(len(self._set_aside))
        shutil.move(place, stored)
        self._set_aside.append((place, stored))
        return True


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
    os.utime(target, follow_symlinks=False)
