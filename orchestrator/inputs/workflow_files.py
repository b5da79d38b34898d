"""A workflow's plugins and files, copied once so that edits during a batch stay out."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.benchmark import Task, Workflow
from orchestrator.inputs.plugin_contents import files_that_matter, not_ignored
from orchestrator.inputs.plugins import plugin_files
from orchestrator.inputs.skills import SKILLS_FOLDER, skill_files
from sandbox.contract import Layout

__all__ = ["WorkflowFiles", "collect_workflow_files", "pack_task_files", "pack_workflow_files"]

_LAYOUT = Layout()


@dataclass(frozen=True)
class WorkflowFiles:
    archive: Path | None
    """None if the workflow has neither plugins nor files."""
    plugin_folders: list[str]
    """Where the plugins lie, relative to the box's root."""
    plugins_digest: str
    files_digest: str
    bundle: bundles.Bundle = field(default_factory=dict)
    plugins_listing: dict[str, str] = field(default_factory=dict)
    """The digest of each file of the plugins, by its name there."""
    files_listing: dict[str, str] = field(default_factory=dict)
    skills_digest: str | None = None
    skills_listing: dict[str, str] = field(default_factory=dict)
    whole_plugins_digest: str | None = None
    """The digest of the plugins with their paperwork, as the first release stored it."""


def collect_workflow_files(
    workflow: Workflow,
    project_folder: str,
    hidden: list[Path],
    scratch: Path,
    overlay: Path | None = None,
) -> WorkflowFiles:
    """Find and fingerprint a workflow's plugins and files, without packing them."""
    plugins: dict[PurePosixPath, Path] = {}
    whole: dict[PurePosixPath, Path] = {}
    listing: dict[str, str] = {}
    folders = [PurePosixPath(_LAYOUT.inputs, f"plugin-{n}") for n in range(len(workflow.plugins))]
    for plugin, folder in zip(workflow.plugins, folders, strict=True):
        found = plugin_files(plugin, hidden, scratch)
        kept = files_that_matter(found, plugin.ignore)
        plugins |= {folder / name: path for name, path in kept.items()}
        # A pattern of the user's may take out a file that matters, which is then another plugin.
        with_paperwork = not_ignored(found, plugin.ignore)
        whole |= {folder / name: path for name, path in with_paperwork.items()}
        prefix = f"{folder.name}/" if len(folders) > 1 else ""
        listing |= {prefix + name: each for name, each in bundles.list_digests(kept).items()}
    own: dict[PurePosixPath, Path] = {}
    for target, source in workflow.files.items():
        own |= bundles.collect(source, PurePosixPath(target), without=hidden)
    files = {PurePosixPath(_LAYOUT.workspace, project_folder, n): path for n, path in own.items()}
    if overlay:
        laid = bundles.collect(overlay, PurePosixPath())
        files |= {PurePosixPath(_LAYOUT.workspace, name): path for name, path in laid.items()}
        own |= laid
    skills = skill_files(workflow.skills, hidden, scratch)
    return WorkflowFiles(
        archive=None,
        plugin_folders=[str(folder) for folder in folders],
        plugins_digest=bundles.digest_files(plugins),
        files_digest=bundles.digest_files(files),
        bundle=plugins | files | {SKILLS_FOLDER / name: path for name, path in skills.items()},
        skills_digest=bundles.digest_files(skills) if skills else None,
        skills_listing=bundles.list_digests(skills),
        plugins_listing=listing,
        files_listing=bundles.list_digests(own),
        whole_plugins_digest=bundles.digest_files(whole),
    )


def pack_workflow_files(
    workflow: Workflow, project_folder: str, overlay: Path | None, hidden: list[Path], scratch: Path
) -> WorkflowFiles:
    """Pack a workflow's plugins and files into one archive in `scratch`."""
    files = collect_workflow_files(workflow, project_folder, hidden, scratch, overlay)
    archive = scratch / f"{bundles.digest([workflow.key, project_folder, str(overlay)])}.tgz"
    return replace(files, archive=bundles.pack(files.bundle, archive) if files.bundle else None)


def pack_task_files(
    task: Task, hidden: list[Path], scratch: Path
) -> tuple[Path | None, str | None]:
    """Return the archive of a task's input files, and a digest of them and of its `setup`."""
    files: dict[PurePosixPath, Path] = {}
    for target, source in task.files.items():
        place = PurePosixPath(_LAYOUT.workspace, task.project_folder, target)
        files |= bundles.collect(source, place, without=hidden)
    if not (files or task.setup):
        return None, None
    digest = bundles.digest([bundles.digest_files(files), [*task.setup]])
    return bundles.pack(files, scratch / f"{digest}.inputs") if files else None, digest
