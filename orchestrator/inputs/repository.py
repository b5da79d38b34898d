"""A task's repository, resolved to one commit and cached as the archive that each run unpacks."""

from __future__ import annotations

import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec
from structlog import get_logger

from orchestrator import bundles, folders
from orchestrator.config.plugins import is_remote
from orchestrator.config.schema import Repository
from orchestrator.errors import RepositoryError
from orchestrator.inputs.checkout import check_out, commit_everything, init_repository
from orchestrator.inputs.git import fetch, git, without_password
from orchestrator.inputs.history import History, is_repository, list_files, no_such_ref
from sandbox.contract import LITTER, Layout

__all__ = ["Snapshot", "Snapshots", "take_snapshot"]

_WORKSPACE = PurePosixPath(Layout().workspace)
_FILE_TIME = 1_000_000_000
"""Every file of a snapshot is this old, so that any edit of one shows in its time."""

log = get_logger(__name__)


@dataclass(frozen=True)
class Snapshot:
    commit: str
    """For a folder that is no repository, a digest of its files."""
    archive: Path

    @property
    def files(self) -> dict[str, str]:
        """The git mode and blob of each tracked file, by its path."""
        return dict(self._contents["files"])

    @property
    def added(self) -> list[str]:
        """What the snapshot holds beyond the commit's own files, such as `submodules`."""
        return list(self._contents["added"])

    @cached_property
    def _contents(self) -> dict[str, Any]:
        return dict(json.loads(self.archive.with_suffix(".json").read_text()))


class Snapshots:
    """Takes each snapshot once, so that all the tasks of a command see a branch at one commit.

    Args:
        hidden: Paths that no Worker may see.
        results: The results folders, which are left out of a folder that is no repository.
    """

    def __init__(self, hidden: Sequence[Path], results: Sequence[Path]) -> None:
        self._hidden = hidden
        self._results = results
        self._taken: dict[str, Snapshot] = {}

    def take(self, repository: Repository, without: Sequence[str] = ()) -> Snapshot:
        key = repr((repository, without))
        if key not in self._taken:
            if without and repository.depth != 1:
                message = "A workflow with `without` gets no git history, unlike the others."
                log.warning("history_left_out", message=f"{message} Use `depth: 1` to be fair.")
            if without and not (commit := self.take(repository).commit).startswith("files-"):
                repository = repository.model_copy(update={"ref": commit})
            self._taken[key] = take_snapshot(repository, self._hidden, self._results, without)
        return self._taken[key]


def take_snapshot(
    repository: Repository,
    hidden: Sequence[Path],
    results: Sequence[Path],
    without: Sequence[str] = (),
) -> Snapshot:
    """Return the repository at its ref, with no later history and none of the `hidden` paths.

    Args:
        without: Patterns, as in `.gitignore`, for more files to leave out.
    """
    with _scratch_tree(repository) as tree:
        if not is_remote(repository.url) and not is_repository(Path(repository.url)):
            return _from_plain_folder(repository, [*hidden, *results], without, tree)
        commit = _resolve(repository, tree.parent)
        secrets = _paths_within(repository.url, commit, hidden)
        if secrets and repository.depth == 1 and not is_remote(repository.url):
            # A path that the commit lacks, such as a new results folder, would only give the same
            # files another archive, and with it another image.
            secrets = [path for path in secrets if _may_hold(Path(repository.url), commit, path)]
        options = [repository.depth, repository.submodules, repository.lfs, secrets, [*without]]
        snapshot = Snapshot(commit, _archive_path(commit, options))
        if not snapshot.archive.exists():
            added = check_out(repository, commit, tree)
            _leave_out(tree, secrets, without)
            _pack(tree, added, snapshot.archive)
        return snapshot


@contextmanager
def _scratch_tree(repository: Repository) -> Iterator[Path]:
    """Give a place for a checkout, and put the repository's name before any error."""
    try:
        with folders.scratch("clone", folders.cache("repositories")) as scratch:
            yield scratch / "tree"
    except RepositoryError as error:
        raise RepositoryError(without_password(f"{repository.url}: {error}")) from None


def _archive_path(commit: str, options: object) -> Path:
    return folders.cache("repositories") / f"{commit}-{bundles.digest(options)}.tgz"


def _resolve(repository: Repository, scratch: Path) -> str:
    url, ref = repository.url, repository.ref or "HEAD"
    is_whole_id = re.fullmatch(r"[0-9a-f]{40}", ref)
    if not is_remote(url):
        commit, folder = History(url).resolve(ref), Path(url)
        if not is_whole_id and (folder / ".git").exists() and _has_uncommitted_changes(folder):
            message = f"{folder} has uncommitted changes. Runs get only what is committed."
            log.warning("uncommitted_changes", message=message)
        return commit
    if is_whole_id:
        return ref
    listed = fetch(scratch, "ls-remote", "--", url).splitlines()
    commits = {name: commit for commit, name in map(str.split, listed)}
    for name in (ref, f"refs/{ref}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in commits:
            return commits.get(f"{name}^{{}}", commits[name])
    if re.fullmatch(r"[0-9a-fA-F]{4,40}", ref):  # Only a whole copy can tell what it is short for.
        return History(url).resolve(ref)
    names = [re.sub(r"^refs/(heads|tags)/", "", name) for name in commits if "^" not in name]
    raise no_such_ref(ref, names)


def _has_uncommitted_changes(folder: Path) -> bool:
    return bool(git(folder, "--no-optional-locks", "status", "--porcelain", "-uno"))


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


def _may_hold(folder: Path, commit: str, path: str) -> bool:
    """Tell whether a commit has a path, or a submodule that could have it."""
    for each in (PurePosixPath(path), *PurePosixPath(path).parents[:-1]):
        if entry := git(folder, "--literal-pathspecs", "ls-tree", commit, "--", str(each)):
            return str(each) == path or entry.split()[1] != "tree"
    return False


def _leave_out(tree: Path, secrets: list[str], patterns: Sequence[str]) -> None:
    """Remove files from a checkout. Its history holds them too, so that is removed as well."""
    has_secrets = secrets and git(tree, "log", "-1", "--full-history", "--", *secrets, neutral=True)
    if has_secrets:
        message = f"Runs get the repository without {', '.join(secrets)}, and so without history."
        log.warning("history_left_out", message=message)
        git(tree, "rm", "-r", "--quiet", "--ignore-unmatch", "--", *secrets, neutral=True)
    unwanted = list(GitIgnoreSpec.from_lines(patterns).match_files(list_files(tree, "HEAD")))
    for name in unwanted:
        folders.remove(tree / name)
        with suppress(OSError):
            os.removedirs((tree / name).parent)
    if has_secrets or unwanted:
        shutil.rmtree(tree / ".git")
        init_repository(tree)
        commit_everything(tree)


def _from_plain_folder(
    repository: Repository, hidden: Sequence[Path], without: Sequence[str], tree: Path
) -> Snapshot:
    folder = Path(repository.url)
    if repository.ref or not folder.is_dir():
        raise RepositoryError("this is not in a git repository, so it has no refs.")
    files = bundles.collect(folder, _WORKSPACE, without=hidden)
    commit = f"files-{bundles.digest_files(files)}"
    snapshot = Snapshot(commit, _archive_path(commit, [*without]))
    if not snapshot.archive.exists():
        unwanted = GitIgnoreSpec.from_lines(without)
        named = {name.relative_to(_WORKSPACE): source for name, source in files.items()}
        bundles.copy({n: source for n, source in named.items() if not unwanted.match_file(n)}, tree)
        init_repository(tree)
        (tree / ".git" / "info").mkdir()
        (tree / ".git" / "info" / "exclude").write_text(LITTER)
        commit_everything(tree, ignored_too=False)
        _pack(tree, [], snapshot.archive)
    return snapshot


def _pack(tree: Path, added: list[str], archive: Path) -> None:
    """Write a checkout's archive, and the list of its files beside it."""
    files = list_files(tree, "HEAD")
    for name in files:
        with suppress(FileNotFoundError):  # A submodule that was left out.
            os.utime(tree / name, (_FILE_TIME, _FILE_TIME), follow_symlinks=False)
    # With these settings git's index stays valid in every copy, so no run reads all the files.
    git(tree, "config", "core.checkStat", "minimal", neutral=True)
    git(tree, "config", "core.trustctime", "false", neutral=True)
    git(tree, "update-index", "-q", "--refresh", neutral=True)
    if "LFS files" in added:  # An image's git-lfs would take the files for changed.
        (tree / ".git" / "info").mkdir(exist_ok=True)
        (tree / ".git" / "info" / "attributes").write_text("* -filter\n")

    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    partial, listing = tree.with_name("snapshot"), tree.with_name("listing")
    with tarfile.open(partial, "w:gz", format=tarfile.GNU_FORMAT, compresslevel=1) as tar:
        tar.add(tree, str(_WORKSPACE), filter=owned_by_root)
    listing.write_text(json.dumps({"added": added, "files": files}))
    listing.replace(archive.with_suffix(".json"))
    partial.replace(archive)
