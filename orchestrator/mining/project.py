"""The project to mine, and its files as they were at any commit. Nothing here writes to it."""

from __future__ import annotations

import json
import posixpath
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.config.plugins import is_remote
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import git, succeeds, without_password
from orchestrator.inputs.history import History, is_repository, list_files
from orchestrator.scoring.project_tests.paths import ProjectPaths

__all__ = ["Project", "Tree", "open_project"]


@dataclass(frozen=True)
class Project:
    history: History
    head: str
    folder: str
    """The project's folder in a monorepo. It is empty if the project is the whole repository."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.folder or self.history.url.rstrip("/")).removesuffix(".git")

    @property
    def checkout(self) -> Path | None:
        """The project's folder in the user's own checkout, if there is one."""
        root = self.history.folder
        return root / self.folder if (root / ".git").exists() else None

    @cached_property
    def paths(self) -> ProjectPaths:
        return ProjectPaths(self.folder, (), "")

    def has_tests(self) -> bool:
        names = list_files(self.history.folder, self.head)
        own = (name for name in names if name.startswith(posixpath.join(self.folder, "")))
        return any(map(self.paths.is_test, own))

    def git(self, *args: str) -> str:
        """Run git at the repository's root. Bytes that are not UTF-8 are replaced."""
        return git(self.history.folder, *args).encode(errors="replace").decode()

    def has(self, commit: str, path: str) -> bool:
        return succeeds(self.history.folder, "cat-file", "-e", f"{commit}:{path}")

    def read(self, commit: str, path: str) -> str:
        """Return the text of a file of the repository, or nothing if the commit lacks the file."""
        try:
            return self.git("cat-file", "blob", f"{commit}:{path}").removeprefix("\ufeff")
        except RepositoryError:
            return ""


def open_project(location: str) -> Project:
    """Return the project in a folder of a checkout, or at a URL."""
    folder = ""
    if not is_remote(location):
        given = Path(location).expanduser().resolve()
        root = next((each for each in (given, *given.parents) if is_repository(each)), None)
        if not given.is_dir() or not root:
            problem = "is not in a git repository" if given.is_dir() else "is not a folder"
            raise RepositoryError(
                f"{given} {problem}, so it has no history to mine. Give a repository's path or"
                " URL: `bench mine REPO`."
            )
        location, folder = str(root), "/".join(given.relative_to(root).parts)
    history = History(location)
    try:
        return Project(history, history.resolve("HEAD"), folder)
    except RepositoryError as error:
        raise RepositoryError(without_password(f"{location}: {error}")) from None


@dataclass(frozen=True)
class Tree:
    """The project's files at one commit. Paths are relative to the project's folder."""

    project: Project
    commit: str

    @cached_property
    def names(self) -> list[str]:
        prefix = posixpath.join(self.project.folder, "")
        files = list_files(self.project.history.folder, self.commit)
        return [name.removeprefix(prefix) for name in files if name.startswith(prefix)]

    def has(self, *names: str) -> bool:
        """Tell whether any of these files exists."""
        return any(name in self.names for name in names)

    def read(self, name: str) -> str:
        path = posixpath.join(self.project.folder, name)
        return self.project.read(self.commit, path) if self.has(name) else ""

    def data(self, name: str) -> dict[str, Any]:
        """Return the content of a JSON or TOML file. A missing or malformed file has none."""
        parse = json.loads if name.endswith(".json") else tomllib.loads
        with suppress(ValueError):
            if isinstance(content := parse(self.read(name)), dict):
                return content
        return {}

    def has_word(self, word: str) -> bool:
        """Tell whether a name occurs in any file, apart from documents."""
        documents = [f":(exclude)*.{ending}" for ending in ("md", "rst", "txt")]
        return self._search("--word-regexp", "-F", "-e", word, self.commit, "--", *documents)

    def contains(self, pattern: str, *globs: str) -> bool:
        """Tell whether any file that matches a glob has a line that matches a POSIX pattern."""
        paths = [posixpath.join(self.project.folder, glob) for glob in globs]
        return self._search("--extended-regexp", "-e", pattern, self.commit, "--", *paths)

    def _search(self, *args: str) -> bool:
        return succeeds(self.project.history.folder, "grep", "--quiet", "-I", *args)
