"""`--base REF`: each workflow as it was at a git ref, beside itself in the working tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from structlog import get_logger

from orchestrator import bundles
from orchestrator.config.benchmark import AUTO_VERSION, Benchmark, Content, Workflow
from orchestrator.config.load import load_benchmark
from orchestrator.config.plugins import Plugin, is_remote
from orchestrator.errors import BenchError, ConfigError, RepositoryError
from orchestrator.inputs.git import git
from orchestrator.inputs.history import History, is_repository, list_files
from orchestrator.inputs.plugin_contents import files_that_matter
from orchestrator.inputs.versions import local_sources, name_versions
from orchestrator.units import some_of

__all__ = ["resolve_base", "with_base"]

_SUBMODULE = "160000 "

log = get_logger(__name__)


def resolve_base(benchmark: Benchmark, ref: str) -> str:
    """Return the commit that `ref` names in the repository of the benchmark file."""
    try:
        return History(str(_repository_of(benchmark))).resolve(ref)
    except RepositoryError as error:
        raise ConfigError(f"--base: {error}") from error


def with_base(
    benchmark: Benchmark, ref: str, commit: str, results: Sequence[Path], scratch: Path
) -> Benchmark:
    """Return a benchmark of the workflows that changed since `ref`, each there and here.

    Both sides are named after their content, and both get the working tree's tasks. The files of
    the side at `ref` lie in `scratch`.
    """
    tree = _BaseTree(_repository_of(benchmark), commit, scratch / "base")
    at_ref = _load_at_ref(benchmark, tree, ref)
    hidden = [*benchmark.hidden, *results, *map(tree.original, at_ref.hidden)]
    definitions = {workflow.name: workflow for workflow in at_ref.workflows}
    workflows = []
    for present in benchmark.workflows:
        earlier = tree.workflow(definitions.get(present.name, present), hidden)
        if all(path.exists() for path in local_sources(earlier)):
            if present.name not in definitions:
                message = (
                    f"`{present.name}` is not in the benchmark file at {ref}, so both sides get its"
                    " present settings, and only its files are compared."
                )
                log.warning("workflow_new_since_base", message=message)
            workflows += [
                replace(earlier, version=AUTO_VERSION, tasks=present.tasks),
                replace(present, version=AUTO_VERSION),
            ]
        else:
            message = f"`{present.name}` has no files at {ref}, so --base leaves it out."
            log.warning("workflow_not_at_base", message=message)
    hidden = [*benchmark.hidden, *map(tree.copy_of, hidden)]
    both = replace(benchmark, workflows=workflows, hidden=list(dict.fromkeys(hidden)), base=ref)
    both = name_versions(both, results, scratch)
    changed = {now.name for now, then in both.base_pairs() if now.key != then.key}
    if not changed:
        log.info("nothing_changed", message=f"No workflow has changed since {ref}.")
    return replace(both, workflows=[each for each in both.workflows if each.name in changed])


def _repository_of(benchmark: Benchmark) -> Path:
    if not benchmark.file:
        raise ConfigError("--base needs a benchmark file.")
    try:
        return Path(git(benchmark.file.parent, "rev-parse", "--show-toplevel")).resolve()
    except RepositoryError as error:
        raise ConfigError(f"--base needs the benchmark file in a repository. {error}") from error


def _load_at_ref(benchmark: Benchmark, tree: _BaseTree, ref: str) -> Benchmark:
    """Return the benchmark at the ref. The present one stands in if its file is not there yet."""
    assert benchmark.file
    file = tree.copy_of(benchmark.file)
    try:
        return load_benchmark(file, inputs=False) if file.exists() else benchmark
    except BenchError as error:
        problem = str(error).replace(str(file), benchmark.file.name)
        raise ConfigError(f"--base: the benchmark file at {ref} is faulty. {problem}") from error


class _BaseTree:
    """A copy of the repository at one commit.

    It lies under `root` at the repository's own absolute path. So a relative path that leads out
    of the repository can be traced back to where it leads from the working tree.
    """

    def __init__(self, top: Path, commit: str, root: Path) -> None:
        self._top, self._commit, self._root = top, commit, root
        self._filled: set[Path] = set()
        self.copy_of(top).mkdir(parents=True)
        self._write_commit(top, commit)

    def original(self, path: Path) -> Path:
        return "/" / path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def copy_of(self, path: Path) -> Path:
        """Return where a path is at the commit. One outside the repository stays as it is."""
        path = self.original(path)
        return self._root / path.relative_to("/") if path.is_relative_to(self._top) else path

    def workflow(self, defined: Workflow, hidden: Sequence[Path]) -> Workflow:
        """Return the workflow with the files that the commit has for it."""
        workflow = replace(
            defined,
            plugins=list(map(self._plugin, defined.plugins)),
            skills=list(map(self._plugin, defined.skills)),
            files={target: self.copy_of(path) for target, path in defined.files.items()},
            content=Content(commit=self._commit),
            at_base=True,
        )
        for source in set(local_sources(workflow)) - self._filled:
            if source.is_relative_to(self._root):
                self._add_ignored_files(self.original(source), hidden)
                self._filled.add(source)
        return workflow

    def _plugin(self, plugin: Plugin) -> Plugin:
        if not plugin.url:
            return plugin.model_copy(update={"path": str(self.copy_of(Path(plugin.path or "")))})
        if is_remote(plugin.url):
            return plugin
        url = self.original(Path(plugin.url))
        follows_head = url == self._top and plugin.ref in (None, "HEAD")
        ref = self._commit if follows_head else plugin.ref
        return plugin.model_copy(update={"url": str(url), "ref": ref})

    def _write_commit(self, repository: Path, commit: str) -> None:
        """Write the files with the user's own git settings, so that line endings are the same."""
        index = self._root.with_suffix(".index")
        git(repository, "-c", "core.splitIndex=false", "read-tree", commit, index=index)
        prefix = f"--prefix={self.copy_of(repository)}/"
        git(repository, "checkout-index", "--all", prefix, index=index)
        index.unlink()
        for name, entry in list_files(repository, commit).items():
            if entry.startswith(_SUBMODULE) and is_repository(repository / name):
                self._write_commit(repository / name, entry.removeprefix(_SUBMODULE))

    def _add_ignored_files(self, source: Path, hidden: Sequence[Path]) -> None:
        """Copy what git ignores, such as installed packages. No commit has a version of it."""
        flags = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        listed = git(self._top, "ls-files", *flags, "--", f":(literal){source}")
        ignored = {self._top / name for name in listed.split("\0") if name}
        if not ignored:
            return
        copy = self.copy_of(source)
        files = {
            name: path
            for name, path in bundles.collect(source, PurePosixPath(), without=hidden).items()
            if not ignored.isdisjoint([source / name, *(source / name).parents])
            and not (copy / name).exists()
        }
        bundles.copy({copy.name / name: path for name, path in files.items()}, copy.parent)
        if source.is_dir() and (names := {name.parts[0] for name in files_that_matter(files)}):
            log.warning(
                "ignored_files_on_both_sides",
                message=f"git ignores files in {some_of(sorted(names))}, so both sides of --base"
                " get them as they are now.",
            )
