"""A task's repository, resolved to one commit and cached as the archive that each run unpacks."""

from __future__ import annotations

import re
import shutil
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from structlog import get_logger

from orchestrator import bundles, folders
from orchestrator.config.document import nearest
from orchestrator.config.plugins import is_remote
from orchestrator.config.schema import Repository
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import fetch, git, without_password
from sandbox.contract import Layout

__all__ = ["Snapshot", "take_snapshot"]

_WORKSPACE = PurePosixPath(Layout().workspace)
log = get_logger(__name__)


@dataclass(frozen=True)
class Snapshot:
    commit: str
    """For a folder that is no repository, a digest of its files."""
    archive: Path


def take_snapshot(
    repository: Repository, hidden: Sequence[Path], results: Sequence[Path]
) -> Snapshot:
    """Return the repository at its ref, with no later history and none of the `hidden` paths."""
    folder = Path(repository.url)
    try:
        with folders.scratch("clone", folders.cache("repositories")) as scratch:
            if is_remote(repository.url):
                source, commit = _resolve_remote(repository, scratch)
            elif (folder / ".git").exists() or all(
                (folder / n).exists() for n in ("HEAD", "objects")
            ):
                source, commit = str(folder), _resolve_local(folder, repository.ref)
                if (folder / ".git").exists() and git(folder, "status", "--porcelain", "-uno"):
                    log.warning(
                        f"{folder} has uncommitted changes. Runs get only what is committed."
                    )
            else:
                return _from_plain_folder(repository, [*hidden, *results], scratch)
            secrets = _paths_within(repository.url, commit, hidden)
            archive = scratch.with_name(
                f"{commit}-{bundles.digest([repository.depth, secrets])}.tgz"
            )
            if not archive.exists():
                _check_out(source, commit, repository, secrets, scratch).replace(archive)
            return Snapshot(commit, archive)
    except RepositoryError as error:
        raise RepositoryError(without_password(f"{repository.url}: {error}")) from None


def _resolve_remote(repository: Repository, scratch: Path) -> tuple[str, str]:
    """Return where to fetch from, and the commit."""
    url, ref = repository.url, repository.ref or "HEAD"
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        return url, ref
    listed = fetch(scratch, "ls-remote", "--", url).splitlines()
    commits = {name: commit for commit, name in map(str.split, listed)}
    for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in commits:
            return url, commits.get(f"{name}^{{}}", commits[name])
    if re.fullmatch(r"[0-9a-fA-F]{4,40}", ref):  # Only a whole copy can tell what it is short for.
        mirror = _mirror(url, scratch)
        return str(mirror), _resolve_local(mirror, ref)
    names = [re.sub(r"^refs/(heads|tags)/", "", name) for name in commits if "^" not in name]
    raise _no_such_ref(ref, names)


def _resolve_local(folder: Path, ref: str | None) -> str:
    names = git(folder, "for-each-ref", "--format=%(refname:short)").split()
    try:
        return git(
            folder, "rev-parse", "--verify", "--end-of-options", f"{ref or 'HEAD'}^{{commit}}"
        )
    except RepositoryError:
        raise _no_such_ref(ref or "HEAD", names) from None


def _no_such_ref(ref: str, names: list[str]) -> RepositoryError:
    hint = nearest(ref, names[:200]) if names else "The repository has no commits."
    return RepositoryError(f"there is no branch, tag or commit `{ref}`. {hint}")


def _mirror(url: str, scratch: Path) -> Path:
    fetch(scratch, "clone", "--quiet", "--bare", "--", url, "mirror")
    return scratch / "mirror"


def _paths_within(url: str, commit: str, hidden: Sequence[Path]) -> list[str]:
    """Return the hidden paths that lie in a checkout of this same repository, relative to it."""

    def is_same(checkout: Path) -> bool:
        with suppress(RepositoryError):
            if url.removesuffix(".git") in git(checkout, "remote", "--verbose"):
                return True
            return git(checkout, "cat-file", "-t", commit) == "commit"
        return False

    checkouts = {up for path in hidden for up in path.parents if (up / ".git").exists()}
    same = [checkout for checkout in checkouts if is_same(checkout)]
    return sorted({str(p.relative_to(top)) for top in same for p in hidden if top in p.parents})


def _check_out(
    source: str, commit: str, repository: Repository, secrets: list[str], scratch: Path
) -> Path:
    # A fetch into an empty repository brings the commit's ancestors and nothing else.
    tree = scratch / "tree"
    git(scratch, "init", "--quiet", "--template=", "--initial-branch=main", "tree", neutral=True)
    depth = [] if repository.depth == "full" else [f"--depth={repository.depth}"]
    command = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", *depth]
    try:
        fetch(tree, *command, "--", source, commit)
    except RepositoryError as error:
        if not re.search("unadvertised|does not support shallow", str(error)):
            raise
        fetch(tree, *command, "--", str(_mirror(source, scratch)), commit)
    git(tree, "reset", "--quiet", "--hard", commit, neutral=True)
    if (tree / ".gitmodules").exists():
        log.warning(f"{without_password(repository.url)} has submodules. Runs get them empty.")
    if secrets and git(tree, "log", "-1", "--full-history", "--", *secrets, neutral=True):
        log.warning(
            f"Runs get the repository without {', '.join(secrets)}, and so without history."
        )
        tree = _without(tree, secrets)
    with tarfile.open(scratch / "snapshot", "w:gz", compresslevel=1) as tar:
        tar.add(tree, str(_WORKSPACE))
    return scratch / "snapshot"


def _without(tree: Path, secrets: list[str]) -> Path:
    git(tree, "rm", "-r", "--quiet", "--ignore-unmatch", "--", *secrets, neutral=True)
    shutil.rmtree(tree / ".git")
    git(tree, "init", "--quiet", "--template=", "--initial-branch=main", neutral=True)
    git(tree, "add", "--all", "--force", neutral=True)
    git(tree, "commit", "--quiet", "--allow-empty", "--message=Starting point", neutral=True)
    return tree


def _from_plain_folder(repository: Repository, hidden: Sequence[Path], scratch: Path) -> Snapshot:
    folder = Path(repository.url)
    if repository.ref or not folder.is_dir():
        raise RepositoryError("this is not the root of a git repository, so it has no refs.")
    files = bundles.collect(folder, _WORKSPACE, without=hidden)
    commit = f"files-{bundles.digest_files(files)}"
    archive = scratch.with_name(f"{commit}.tgz")
    if not archive.exists():
        bundles.pack(files, scratch / "snapshot").replace(archive)
    return Snapshot(commit, archive)
