"""`version: auto`: naming a workflow's version after its content."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.bundles import digest
from orchestrator.config.benchmark import AUTO_VERSION, Benchmark, Content, Workflow
from orchestrator.errors import ConfigError, RepositoryError
from orchestrator.inputs.fingerprints import workflow_fields
from orchestrator.inputs.git import git
from orchestrator.inputs.workflow_files import WorkflowFiles, collect_workflow_files
from orchestrator.store.baseline import Baseline, workflow_of

__all__ = ["content_version", "local_sources", "name_versions", "with_stored_names"]


def content_version(workflow: Workflow, files: WorkflowFiles) -> str:
    """Return a version that changes with the workflow's settings and files, and nothing else."""
    # The digest of `files` depends on the task's folder, and its listing does not.
    fields = {**workflow_fields(workflow, files), "files": files.files_listing}
    # The letter keeps it from being ordered as a version number.
    return f"c{digest(fields)[:7]}"


def name_versions(benchmark: Benchmark, results: Sequence[Path], scratch: Path) -> Benchmark:
    """Give each workflow whose version is `auto` the version that its content has now."""
    hidden = [*benchmark.hidden, *results]

    def named(workflow: Workflow) -> Workflow:
        try:
            files = collect_workflow_files(workflow, "", hidden, scratch)
        except OSError as error:
            raise ConfigError(f"The files of `{workflow.name}` cannot be read: {error}") from error
        content = workflow.content or _in_working_tree(benchmark, workflow, results)
        version = content_version(workflow, files)
        return replace(workflow, version=version, content=replace(content, version=version))

    workflows = [named(w) if w.version == AUTO_VERSION else w for w in benchmark.workflows]
    return replace(benchmark, workflows=workflows)


def with_stored_names(benchmark: Benchmark, baselines: Mapping[str, Baseline]) -> Benchmark:
    """Use a version that the user named for content that is stored under that name only."""
    stored = {
        (workflow_of(key, baseline), baseline.content.version): key
        for key, baseline in baselines.items()
        if baseline.content
    }

    def renamed(workflow: Workflow) -> Workflow:
        key = stored.get((workflow.name, workflow.version))
        return workflow.stored_as(key) if key and workflow.key not in baselines else workflow

    return replace(benchmark, workflows=list(map(renamed, benchmark.workflows)))


def local_sources(workflow: Workflow) -> list[Path]:
    """Return the files and folders of this machine that a workflow is made of."""
    plugins = [
        Path(each.path or "") for each in (*workflow.plugins, *workflow.skills) if not each.url
    ]
    return [*plugins, *workflow.files.values()]


def _in_working_tree(benchmark: Benchmark, workflow: Workflow, results: Sequence[Path]) -> Content:
    """Return the commit that the benchmark file's repository is at, if it is in one."""
    if not benchmark.file:
        return Content()
    with suppress(RepositoryError):
        top = Path(git(benchmark.file.parent, "rev-parse", "--show-toplevel"))
        sources = [benchmark.file, *local_sources(workflow)]
        paths = [f":(literal){path}" for path in sources if path.is_relative_to(top)]
        paths += [f":(exclude,literal){path}" for path in results if top in path.parents]
        changes = git(top, "--no-optional-locks", "status", "--porcelain", "--", *paths)
        return Content(commit=git(top, "rev-parse", "HEAD"), uncommitted=bool(changes))
    return Content()
