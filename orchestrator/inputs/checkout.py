"""Checking a commit out on the host, with its submodules and Git LFS files."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

from structlog import get_logger

from orchestrator.config.plugins import is_remote
from orchestrator.config.schema import Repository
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import fetch, git, succeeds, without_password
from orchestrator.inputs.history import History, is_repository, list_files
from orchestrator.inputs.lfs import fill_lfs_files

__all__ = ["check_out", "commit_everything", "init_repository"]

MAX_SUBMODULE_DEPTH = 8

log = get_logger(__name__)


def init_repository(tree: Path) -> None:
    tree.mkdir(parents=True, exist_ok=True)
    git(tree, "init", "--quiet", "--template=", "--initial-branch=main", neutral=True)


def commit_everything(tree: Path, *, ignored_too: bool = True) -> None:
    git(tree, "add", "--all", *(["--force"] if ignored_too else []), neutral=True)
    # Otherwise git starts to repack in the background, while the archive is being written.
    commit = ("-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty")
    git(tree, *commit, "--message=Starting point", neutral=True)
    git(tree, "repack", "--quiet", "-d", neutral=True)


def check_out(repository: Repository, commit: str, tree: Path, level: int = 0) -> list[str]:
    """Make `tree` a repository at a commit, with its ancestors down to `depth` and nothing later.

    Submodules and LFS files become ordinary files in one more commit, so that the Worker needs
    neither a network nor git-lfs, and a change inside a submodule is part of its work.

    Returns:
        What was added to the commit's own files: `submodules`, `LFS files`, both or neither.
    """
    _fetch_commit(repository, commit, tree)
    added = []
    has_lfs_files = repository.lfs and fill_lfs_files(tree, repository.url, commit)
    if repository.submodules and _fill_submodules(repository, commit, tree, level):
        added.append("submodules")
    if has_lfs_files:
        added.append("LFS files")
    if added and not level:
        commit_everything(tree)
    return added


def _fetch_commit(repository: Repository, commit: str, tree: Path) -> None:
    # A fetch into an empty repository brings the commit's ancestors and nothing else.
    init_repository(tree)
    history = History(repository.url)
    depth = [] if repository.depth == "full" else [f"--depth={repository.depth}"]
    command = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", *depth]
    source = str(history.folder) if history.has(commit) else repository.url
    try:
        fetch(tree, *command, "--", source, commit)
    except RepositoryError as error:
        if not re.search("unadvertised|does not support shallow", str(error)):
            raise
        fetch(tree, *command, "--", str(history.folder), history.resolve(commit))
    git(tree, "reset", "--quiet", "--hard", commit, neutral=True)


def _fill_submodules(repository: Repository, commit: str, tree: Path, level: int) -> bool:
    """Put each submodule's files into its folder, and tell whether there was any."""
    files = list_files(tree, commit)
    commits = {path: entry.split()[1] for path, entry in files.items() if entry[:6] == "160000"}
    if commits and level == MAX_SUBMODULE_DEPTH:
        raise RepositoryError(f"its submodules are nested over {MAX_SUBMODULE_DEPTH} deep.")
    declared, filled = _declared_submodules(tree), False
    for path, pinned in commits.items():
        settings = declared.get(path, {})
        if "url" not in settings or settings.get("update") == "none":
            message = f"Runs get the submodule {path} empty, as `git submodule update` leaves it."
            log.warning("submodule_skipped", message=message, path=path)
            continue
        try:
            url = _submodule_source(repository.url, settings, pinned)
            check_out(Repository(url=url, lfs=repository.lfs), pinned, tree / path, level + 1)
        except RepositoryError as error:
            raise RepositoryError(
                f"the submodule {path} could not be fetched: {error}\nCheck it out with `git"
                " submodule update --init --recursive`, or set `repository.submodules: false`."
            ) from error
        shutil.rmtree(tree / path / ".git")
        git(tree, "update-index", "--force-remove", "--", path, neutral=True)
        filled = True
    return filled


def _declared_submodules(tree: Path) -> dict[str, dict[str, str]]:
    """Return the name and the settings of each submodule in `.gitmodules`, by its path."""
    if not succeeds(tree, "cat-file", "-e", "HEAD:.gitmodules"):
        return {}
    by_name: dict[str, dict[str, str]] = {}
    for row in git(tree, "config", "--blob", "HEAD:.gitmodules", "--list", "-z").split("\0"):
        key, _, value = row.partition("\n")
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        by_name.setdefault(name, {"name": name})[setting] = value
    return {settings["path"]: settings for settings in by_name.values() if "path" in settings}


def _submodule_source(parent_url: str, settings: dict[str, str], commit: str) -> str:
    """Return where to fetch a submodule: the user's own checkout of it, or else its URL."""
    for folder in _local_copies(parent_url, settings):
        if is_repository(folder) and History(str(folder)).has(commit):
            return str(folder)
    url = settings["url"]
    if url.startswith(("./", "../")):
        url = _join(_origin(parent_url), url)
    if _is_elsewhere(parent_url) and not _is_elsewhere(url):
        raise RepositoryError("a remote repository may not name a path of this machine.")
    if not is_remote(url) and not is_repository(Path(url)):
        raise RepositoryError(f"{without_password(url)} is no git repository.")
    return url


def _local_copies(parent_url: str, settings: dict[str, str]) -> Iterator[Path]:
    if not is_remote(parent_url):
        parent = Path(parent_url)
        yield parent / settings["path"]
        yield parent / git(parent, "rev-parse", "--git-common-dir") / "modules" / settings["name"]


def _origin(url: str) -> str:
    """Return what git resolves relative submodule URLs against: a checkout's origin, if any."""
    if is_remote(url):
        return url
    return git(Path(url), "config", "--default", url, "remote.origin.url")


def _join(base: str, relative: str) -> str:
    # The part before the path is a scheme and host, the `git@host:` of ssh, or nothing.
    host = re.match(r"\w+://[^/]*|[^/:]+:|", base)
    assert host
    path = base[host.end() :]
    joined = urljoin(f"/{path.strip('/')}/", relative)
    return host[0] + (joined if path.startswith("/") else joined[1:])


def _is_elsewhere(url: str) -> bool:
    return is_remote(url) and not url.startswith("file:")
