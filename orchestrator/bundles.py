"""Sets of the user's files on their way into a box, and digests of their contents."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tarfile
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

__all__ = [
    "Bundle",
    "collect",
    "copy",
    "digest",
    "digest_files",
    "is_export",
    "list_digests",
    "pack",
    "start_of",
]

Bundle = Mapping[PurePosixPath, Path]
"""Files by the path that they get in the box."""

_SKIPPED = re.compile(r"\.git|\.venv|__pycache__|\.\w+_cache|\.DS_Store|\..*\.sw[op]|\.#.*|.*~")

_EXPORT = re.compile(rb': bench report</title>|^\{\n "schema_version": "ATIF-')
"""How a page and a trajectory of ours begin. Both hold solutions, and may be saved anywhere."""


def collect(
    source: Path, at: PurePosixPath, without: Collection[Path] = ()
) -> dict[PurePosixPath, Path]:
    """Place a file, or all that a folder holds, `at` a path.

    A link that stays inside the folder stays a link. One that leads out stands for its target,
    which the box would otherwise lack. Of `without`, what holds `source` itself is disregarded.
    """
    without = [path for path in without if not source.resolve().is_relative_to(path)]
    found: dict[PurePosixPath, Path] = {}

    def visit(path: Path, name: PurePosixPath, above: tuple[Path, ...]) -> None:
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(secret) for secret in without):
            return
        relative_link = path.is_symlink() and not path.readlink().is_absolute()
        if relative_link and above and real.is_relative_to(above[0]):
            found[name] = path
        elif real.is_file():
            found[name] = real
        elif real.is_dir() and not any(folder.is_relative_to(real) for folder in above):
            for child in sorted(real.iterdir()):
                if not _SKIPPED.fullmatch(child.name):
                    visit(child, name / child.name, (*above, real))

    visit(source, at, ())
    return found


def is_export(path: Path) -> bool:
    """Tell a page or a trajectory that bench wrote."""
    return path.suffix in (".html", ".htm", ".json") and bool(_EXPORT.search(start_of(path)))


def start_of(path: Path) -> bytes:
    """Return a file's first bytes, or none if it is no regular file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4096)


def pack(files: Bundle, archive: Path) -> Path:
    """Write a gzipped tar, and return its path."""

    def writable(info: tarfile.TarInfo) -> tarfile.TarInfo:
        info.mode |= 0o600
        return info

    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for name, path in files.items():
            tar.add(path, str(name), filter=writable)
    return archive


def copy(files: Bundle, folder: Path) -> None:
    """Copy files into a folder, each at its own path. Links stay links."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name, follow_symlinks=False)
        if not source.is_symlink():
            (folder / name).chmod(source.stat().st_mode | 0o600)


def digest(value: object) -> str:
    """Return a short digest of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(files: Bundle) -> str:
    """Return a digest of the names, contents and run bits, whatever the files' dates."""
    return digest({str(name): _content(path) for name, path in files.items()})


def list_digests(files: Bundle) -> dict[str, str]:
    """Return a digest of each file by its name, which shows the files in which two sets differ."""
    return {str(name): digest(_content(path))[:12] for name, path in files.items()}


def _content(path: Path) -> object:
    if path.is_symlink():
        return str(path.readlink())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), path.stat().st_mode & 0o100
