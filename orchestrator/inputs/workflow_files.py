"""A workflow's plugins and files, copied once so that edits during a batch stay out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.benchmark import Workflow
from orchestrator.inputs.plugins import plugin_files
from sandbox.contract import Layout

__all__ = ["WorkflowFiles", "pack_workflow_files"]

_LAYOUT = Layout()


@dataclass(frozen=True)
class WorkflowFiles:
    archive: Path | None
    """None if the workflow has neither plugins nor files."""
    plugin_folders: list[str]
    """Where the plugins lie, relative to the box's root."""
    plugins_digest: str
    files_digest: str


def pack_workflow_files(
    workflow: Workflow, project_folder: str, hidden: list[Path], scratch: Path
) -> WorkflowFiles:
    """Pack a workflow's plugins and files into one archive in `scratch`."""
    plugins: dict[PurePosixPath, Path] = {}
    folders = [PurePosixPath(_LAYOUT.inputs, f"plugin-{n}") for n in range(len(workflow.plugins))]
    for plugin, folder in zip(workflow.plugins, folders, strict=True):
        plugins |= plugin_files(plugin, folder, hidden, scratch)
    files: dict[PurePosixPath, Path] = {}
    for target, source in workflow.files.items():
        place = PurePosixPath(_LAYOUT.workspace, project_folder, target)
        files |= bundles.collect(source, place, without=hidden)
    everything = plugins | files
    archive = scratch / f"{bundles.digest([workflow.name, project_folder])}.tgz"
    return WorkflowFiles(
        archive=bundles.pack(everything, archive) if everything else None,
        plugin_folders=[str(folder) for folder in folders],
        plugins_digest=bundles.digest_files(plugins),
        files_digest=bundles.digest_files(files),
    )
