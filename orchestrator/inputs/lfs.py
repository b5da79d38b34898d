"""Replacing the pointers of Git LFS files with their contents."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from orchestrator import folders
from orchestrator.config.plugins import is_remote
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import fetch, git, succeeds

__all__ = ["fill_lfs_files"]

_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})\s+size [1-9]")
_OR_LEAVE_OUT = "Or set `repository.lfs: false`, to give the Worker only the pointers."


def fill_lfs_files(tree: Path, url: str, commit: str) -> bool:
    """Give a checkout's LFS files their contents, and tell whether there was any.

    Contents come from the user's own checkout where they can. Otherwise git-lfs fetches them.
    """
    pointers = _pointers(tree)
    if not pointers:
        return False
    cache, stores = folders.cache("repositories") / "lfs", []
    local = url.removeprefix("file://")
    if not is_remote(local):
        stores.append(Path(local, git(Path(local), "rev-parse", "--git-common-dir"), "lfs"))
        url = git(Path(local), "config", "--default", f"file://{local}", "remote.origin.url")
    stores.append(cache)
    if missing := [path for path, oid in pointers.items() if not _find(oid, stores)]:
        _download(tree, url, commit, cache, missing[0])
    for path, oid in pointers.items():
        if not (content := _find(oid, stores)):
            raise RepositoryError(f"the LFS file {path} could not be fetched. {_OR_LEAVE_OUT}")
        shutil.copyfile(content, tree / path)
    return True


def _pointers(tree: Path) -> dict[str, str]:
    """Return the id of the content that each pointer stands for, by the file's path."""
    listing = git(tree, "--no-literal-pathspecs", "ls-files", "-z", ":(attr:filter=lfs)")
    pointers = {}
    for path in filter(None, listing.split("\0")):
        if (tree / path).is_file() and not (tree / path).is_symlink():
            with (tree / path).open("rb") as file:
                if pointer := _POINTER.match(file.read(1024)):
                    pointers[path] = pointer[1].decode()
    return pointers


def _find(oid: str, stores: list[Path]) -> Path | None:
    places = (store / "objects" / oid[:2] / oid[2:4] / oid for store in stores)
    return next((place for place in places if place.is_file()), None)


def _download(tree: Path, url: str, commit: str, cache: Path, example: str) -> None:
    if not succeeds(tree, "lfs", "version"):
        raise RepositoryError(f"{example} is a Git LFS file. Install git-lfs. {_OR_LEAVE_OUT}")
    remote = url if is_remote(url) else f"file://{url}"
    settings = ["-c", f"remote.source.url={remote}"]
    cache.mkdir(exist_ok=True)
    (store := tree / ".git" / "lfs").symlink_to(cache)
    try:
        fetch(tree, *settings, "lfs", "fetch", "--include=", "--exclude=", "source", commit)
    except RepositoryError as error:
        problem = f"the LFS file {example} could not be fetched: {error}"
        raise RepositoryError(f"{problem}\n{_OR_LEAVE_OUT}") from error
    # git-lfs leaves its hooks and the server's address, which the Worker is not to get.
    store.unlink()
    shutil.rmtree(tree / ".git" / "hooks", ignore_errors=True)
    for key in git(tree, "config", "--local", "--list", "--name-only").splitlines():
        if key.startswith("lfs."):
            git(tree, "config", "--local", "--unset-all", key)
