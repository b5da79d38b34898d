"""Reading a repository's history, in the user's own checkout or in a cached copy of a remote."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.config.document import suggest
from orchestrator.config.plugins import is_remote
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import fetch, git, succeeds

__all__ = ["History", "is_repository", "list_files", "no_such_ref"]


class History:
    """The commits of one repository. A remote one is fetched when a commit is first asked for."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.folder = Path(url)
        """A git repository on this machine that has the commits."""
        if is_remote(url):
            self.folder = folders.cache("repositories") / f"{digest(url)}.git"
        self._is_current = not is_remote(url)

    def has(self, commit: str) -> bool:
        """Tell whether a commit is on this machine already."""
        return is_repository(self.folder) and succeeds(
            self.folder, "cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}"
        )

    def resolve(self, ref: str) -> str:
        """Return the whole id of the commit that a branch, a tag or a short id names."""
        is_id = re.fullmatch(r"[0-9a-fA-F]{4,40}", ref)
        if not self._is_current and not (is_id and self.has(ref)):
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/head")
            git(self.folder, "update-ref", "--no-deref", "HEAD", "refs/head")
            self._is_current = True
        if is_remote(self.url) and is_id and len(ref) == 40 and not self.has(ref):
            self._fetch(f"{ref}:refs/commits/{ref}")  # Such as a pull request's, on no branch.
        try:
            return git(
                self.folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
            )
        except RepositoryError:
            names = git(self.folder, "for-each-ref", "--format=%(refname:short)").split()
            raise no_such_ref(ref, names, shallow=self.is_shallow()) from None

    def first_parent(self, commit: str) -> str:
        _, *parents = git(self.folder, "rev-list", "--parents", "-1", commit).split()
        if parents:
            return parents[0]
        if self.is_shallow():
            remedy = "Run `git fetch --unshallow` there."
            raise RepositoryError(f"the shallow clone lacks the parent of {commit[:10]}. {remedy}")
        raise RepositoryError(
            f"{commit[:10]} is the first commit, so it has no parent to start at."
        )

    def message(self, commit: str) -> str:
        options = ("--no-show-signature", "--encoding=UTF-8", "--format=%B")
        text = git(self.folder, "log", "-1", *options, commit)
        return text.encode(errors="replace").decode().strip()

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return succeeds(self.folder, "merge-base", "--is-ancestor", earlier, later)

    def count_ancestors(self, commit: str) -> int:
        return int(git(self.folder, "rev-list", "--count", commit))

    def is_shallow(self) -> bool:
        return git(self.folder, "rev-parse", "--is-shallow-repository") == "true"

    def _fetch(self, *refspecs: str) -> None:
        # The URL may hold a password, so it is not saved as a remote.
        with FileLock(self.folder.with_suffix(".lock")):
            git(self.folder.parent, "init", "--quiet", "--bare", self.folder.name, neutral=True)
            options = ("--quiet", "--force", "--no-write-fetch-head", "--update-shallow")
            fetch(self.folder, "fetch", *options, "--", self.url, *refspecs)


def is_repository(folder: Path) -> bool:
    """Tell whether a folder is the root of a checkout, or a bare repository."""
    is_bare = all((folder / name).exists() for name in ("HEAD", "objects"))
    return is_bare or (folder / ".git").exists()


def list_files(folder: Path, commit: str) -> dict[str, str]:
    """Return the git mode and object id of each file and submodule of a commit, by its path."""
    listing = git(folder, "ls-tree", "-r", "-z", "--full-tree", commit)
    rows = (row.split("\t", 1) for row in listing.split("\0") if row)
    return {path: f"{fields[:6]} {fields.split()[2]}" for fields, path in rows}


def no_such_ref(ref: str, names: Sequence[str], *, shallow: bool = False) -> RepositoryError:
    hint = suggest(ref, names[:200]) if names else "The repository has no commits."
    if shallow:
        hint += " This clone is shallow: `git fetch --unshallow` gets the rest."
    return RepositoryError(f"there is no branch, tag or commit `{ref}`. {hint}")
