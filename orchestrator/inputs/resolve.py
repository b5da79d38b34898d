"""Filling in what a benchmark's tasks take from the history of their repositories."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec
from structlog import get_logger

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark, Task
from orchestrator.config.plugins import is_remote
from orchestrator.errors import RepositoryError
from orchestrator.inputs.git import without_password
from orchestrator.inputs.history import History, is_repository, list_files

__all__ = ["MANIFESTS", "resolve_tasks"]

MANIFESTS = GitIgnoreSpec.from_lines(
    [
        *("*.lock", "*-lock.json", "*-lock.yaml", "*.lockb", "*.lockfile", ".gitmodules"),
        *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml", "pylock*.toml"),
        *("*requirements*.txt", "*requirements*.in", "**/requirements/", "constraints*.txt"),
        *("Cargo.toml", "rust-toolchain*", "go.mod", "go.sum", "go.work"),
        *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml"),
        *("Gemfile", "*.gemspec", "composer.json", "pom.xml", "*.gradle*", "*.versions.toml"),
        *(
            "*.csproj",
            "*.props",
            "mix.exs",
            "Package.*",
            "pubspec.yaml",
            "conanfile.*",
            "vcpkg.json",
        ),
    ]
)
"""The files that say which dependencies a project has."""

log = get_logger(__name__)


def resolve_tasks(benchmark: Benchmark) -> Benchmark:
    """Give each task from a commit its start and its prompt, and let tasks share their images.

    Raises:
        RepositoryError: If a commit does not exist, or cannot be a task.
    """
    history_of = cache(History)
    tasks = []
    for task in map(_in_its_monorepo, benchmark.tasks):
        if task.commit and task.repository:
            task = _start_before_commit(task, history_of(task.repository.url))
        tasks.append(task)
    setup_refs: dict[str, str] = {}
    for url, group in _by_repository(tasks).items():
        setup_refs |= _choose_setup_refs(group, history_of(url))
    tasks = [replace(task, setup_ref=setup_refs.get(task.id, task.setup_ref)) for task in tasks]
    return replace(benchmark, tasks=tasks)


def _in_its_monorepo(task: Task) -> Task:
    """Read a folder inside a checkout as that checkout with a `path`, if a commit is asked for."""
    repository = task.repository
    if not repository or is_remote(repository.url) or not (task.commit or repository.ref):
        return task
    folder = Path(repository.url)
    root = next((each for each in (folder, *folder.parents) if is_repository(each)), folder)
    path = "/".join((folder / repository.path).relative_to(root).parts)
    return replace(task, repository=repository.model_copy(update={"url": str(root), "path": path}))


def _start_before_commit(task: Task, history: History) -> Task:
    assert task.commit and task.repository
    try:
        if not is_remote(history.url) and not is_repository(history.folder):
            raise RepositoryError("this is not in a git repository, so it has no commits.")
        commit = history.resolve(task.commit)
        start = task.repository.model_copy(update={"ref": history.first_parent(commit)})
        if not (prompt := task.prompt or history.message(commit)):
            raise RepositoryError(f"{commit[:10]} has no message. Give the task a `prompt`.")
        setup_ref = task.setup_ref and history.resolve(task.setup_ref)
        if setup_ref and not history.is_ancestor(setup_ref, f"{commit}^"):
            raise RepositoryError(
                f"`setup_ref` must come before {commit[:10]}, or the image could hold the answer."
            )
    except RepositoryError as error:
        problem = f"Task `{task.id}`: {history.url}: {error}"
        raise RepositoryError(without_password(problem)) from None
    if not task.prompt and re.fullmatch(r"Merge (branch|pull request|remote-tracking) .*", prompt):
        message = f"The prompt of `{task.id}` is only `{prompt}`. Give the task a `prompt`."
        log.warning("prompt_is_merge_message", message=message, task=task.id)
    return replace(task, commit=commit, repository=start, prompt=prompt, setup_ref=setup_ref)


def _by_repository(tasks: list[Task]) -> dict[str, list[Task]]:
    """Group the tasks that need a commit for their set-up, and whose history is at hand."""
    groups = defaultdict(list)
    for task in tasks:
        repository = task.repository
        if repository and repository.ref and task.sandbox.setup and not task.setup_ref:
            is_local = not is_remote(repository.url) and is_repository(Path(repository.url))
            if task.commit or is_local:
                groups[repository.url].append(task)
    return groups


def _choose_setup_refs(tasks: list[Task], history: History) -> dict[str, str]:
    """Return, for each task, the earliest start that has the same manifests and precedes its own.

    Tasks with the same such start share one image. An image that was built from a later commit
    would hold the answer.
    """
    refs = {task.id: task.repository.ref or "" for task in tasks if task.repository}
    starts = {name: history.resolve(ref) for name, ref in refs.items() if history.has(ref)}
    if len(set(starts.values())) < 2:
        return {}
    chosen: dict[str, str] = {}
    earliest: dict[str, list[str]] = defaultdict(list)
    for start in sorted(set(starts.values()), key=lambda c: (history.count_ancestors(c), c)):
        files = list_files(history.folder, start)
        alike = earliest[digest({name: files[name] for name in MANIFESTS.match_files(files)})]
        chosen[start] = next((each for each in alike if history.is_ancestor(each, start)), start)
        if chosen[start] == start:
            alike.append(start)
    return {name: chosen[start] for name, start in starts.items()}
