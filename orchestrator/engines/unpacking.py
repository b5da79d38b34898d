"""Writes a box's workspace to a folder of the host, trusting nothing in the archive."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from orchestrator.bundles import start_of
from orchestrator.engines import archives
from sandbox.contract import Layout

__all__ = ["unpack_workspace"]

_WORKSPACE = PurePosixPath(Layout().workspace)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*([:\\].*)?", re.IGNORECASE | re.DOTALL)
"""Every name that some file system takes for `.git`."""


def unpack_workspace(archive: Path, folder: Path) -> list[str]:
    """Write the workspace's files into an empty folder, and return the names of those left out.

    Nothing of git's is written, since its settings and hooks can run commands. Nor is a device,
    or a link that leads out of the folder. Links come last, so no file is written through one.
    """
    folder = folder.resolve()
    links: dict[PurePosixPath, str] = {}
    left_out: list[PurePosixPath] = []
    with gzip.open(archive) as file, archives.as_storage_error(folder):
        for tar, member in archives.members(file.read):
            if (name := _name_inside(member.name)) is None or member.isdir():
                continue
            if member.issym():
                links[name] = member.linkname
            elif not _write_file(tar, member, folder, name):
                left_out.append(name)
        left_out += _disarm_bare_repositories(folder)
        left_out += _make_links(links, folder)
    return sorted(map(str, left_out))


def _name_inside(path: str) -> PurePosixPath | None:
    """Return a member's path in the workspace, unless it is elsewhere or belongs to git."""
    name = PurePosixPath(path)
    if _WORKSPACE not in name.parents or ".." in name.parts or _is_gits(name):
        return None
    return name.relative_to(_WORKSPACE)


def _is_gits(name: PurePosixPath) -> bool:
    return any(_GIT_FOLDER.fullmatch(_INVISIBLE.sub("", part)) for part in name.parts)


def _write_file(
    tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, name: PurePosixPath
) -> bool:
    target = folder / name
    original = _name_inside(member.linkname) if member.islnk() else None
    if original and (folder / original).is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / original, target)
    elif member.isreg() and (source := tar.extractfile(member)):
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(source, file)
    else:
        return False
    target.chmod(0o755 if member.mode & 0o100 else 0o644)
    return True


def _make_links(links: dict[PurePosixPath, str], folder: Path) -> list[PurePosixPath]:
    """Make the links that stay inside the folder, and return the others."""
    made = set()
    for name, target in links.items():
        place = folder / name
        under_a_link = os.path.realpath(place.parent) != str(place.parent)
        stays_inside = not (Path(target).is_absolute() or _is_gits(PurePosixPath(target)))
        if stays_inside and not (under_a_link or os.path.lexists(place) or _is_head(name)):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(target)
            made.add(name)
    # Where a link leads can depend on any other link, and so can change when one is removed.
    while escaping := {name for name in made if not _leads_inside(folder / name, folder)}:
        for name in escaping:
            (folder / name).unlink()
        made -= escaping
    return [name for name in links if name not in made]


def _leads_inside(link: Path, folder: Path) -> bool:
    """Return whether a link stays in the folder, wherever the folder is moved."""
    written = Path(os.path.normpath(link.parent.relative_to(folder) / link.readlink()))
    return ".." not in written.parts and Path(os.path.realpath(link)).is_relative_to(folder)


def _is_head(name: PurePosixPath) -> bool:
    return name.name.upper() == "HEAD"


def _disarm_bare_repositories(folder: Path) -> list[PurePosixPath]:
    """Remove each file that would make git take its folder for a repository, with its settings."""
    heads = [path for path in folder.rglob("[Hh][Ee][Aa][Dd]") if path.is_file()]
    marks = [path for path in heads if re.match(rb"ref:|[0-9a-fA-F]{40}", start_of(path))]
    for path in marks:
        path.unlink()
    return [PurePosixPath(path.relative_to(folder)) for path in marks]
