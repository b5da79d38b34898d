"""Private copies of the files that a workflow's parts lie in, and where each file came from."""

from __future__ import annotations

import os
import tarfile
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from orchestrator import bundles, folders
from orchestrator.ablation.cuts import Cut, cut_from, entry_cut
from orchestrator.ablation.finding import FoundPart, in_plugin, in_project, in_skills, real_name
from orchestrator.config.benchmark import Task, Workflow
from orchestrator.config.plugins import Plugin, is_remote
from orchestrator.inputs.git import without_password
from orchestrator.inputs.plugin_contents import files_that_matter
from orchestrator.inputs.plugins import plugin_files
from orchestrator.inputs.repository import Snapshot
from orchestrator.inputs.skills import skill_files
from sandbox.contract import Layout
from sandbox.parts.inventory import MANIFEST, as_list, plugin_parts, read_object

__all__ = ["Origin", "Source", "copy_sources"]

_MANIFEST = PurePosixPath(MANIFEST)


class Origin(NamedTuple):
    """The file that a patch has to change."""

    path: Path
    clone_of: str | None = None
    """The repository that the file was fetched from, if the user has no copy that bench knows."""
    name_in_clone: PurePosixPath = PurePosixPath()


@dataclass(eq=False)
class Source:
    """One plugin, one entry of `skills`, or the project as some of the tasks have it."""

    key: Literal["files", "plugins", "skills"]
    """The key of the workflow that names these files, or that lays files over the project."""
    folder: Path
    parts: list[FoundPart]
    origins: Mapping[PurePosixPath, Origin]
    index: int = 0
    """The place in `plugins` or `skills`."""
    tasks: list[str] = field(default_factory=list)
    laid: Mapping[str, set[PurePosixPath]] = field(default_factory=dict)
    """For each entry of `files`, the files that it lays."""
    in_repository: Mapping[PurePosixPath, Origin] = field(default_factory=dict)
    """The repository's files that hold a part, or that a laid file with a part covers."""
    _copies: dict[frozenset[Cut], Path] = field(default_factory=dict)

    def cuts(self, names: Collection[str]) -> list[Cut]:
        """Return the cuts that remove these parts, and the manifest's mentions of them."""
        cuts = [cut for part in self.parts if part.name in names for cut in part.cuts]
        if self.key != "plugins":
            return cuts
        deleted = {cut.file for cut in cuts if cut.removes == "file"}
        manifest = read_object(self.folder / MANIFEST)
        for key in ("skills", "commands", "agents"):
            for listed in (each for each in as_list(manifest.get(key)) if isinstance(each, str)):
                files = {name for name in self.origins if name.is_relative_to(listed)}
                if files and files <= deleted:
                    cuts.append(entry_cut(_MANIFEST, key, listed))
        return cuts

    def without(self, names: Collection[str]) -> Path:
        """Return a folder that has the files without these parts."""
        cuts = frozenset(self.cuts(names))
        if cuts and cuts not in self._copies:
            copy = self._copies[cuts] = _new_folder(self.folder.parent)
            files = bundles.collect(self.folder, PurePosixPath())
            edited = {
                name: cut_from(self.folder / name, [cut for cut in cuts if cut.file == name])
                for name in {cut.file for cut in cuts}
            }
            bundles.copy({n: p for n, p in files.items() if edited.get(n, b"") is not None}, copy)
            for name, content in edited.items():
                if content is not None:
                    (copy / name).write_bytes(content)
        return self._copies.get(cuts, self.folder)

    def is_empty_without(self, names: Collection[str]) -> bool:
        """Tell whether nothing of a plugin or an entry of `skills` would be left to load."""
        if self.key == "files" or not self.parts or any(p.name not in names for p in self.parts):
            return False
        folder = self.without(names)
        manifest = read_object(folder / MANIFEST)
        return self.key == "skills" or bool(plugin_parts(folder, "", manifest)[0].problem)


def copy_sources(
    workflow: Workflow,
    starts: Sequence[tuple[Task, Snapshot | None]],
    hidden: Sequence[Path],
    scratch: Path,
) -> list[Source]:
    """Copy a workflow's files to `scratch`, so that edits during the experiment stay out."""
    projects: dict[object, Source] = {}
    by_content: dict[object, Source] = {}
    for task, snapshot in starts:
        start = (snapshot, task.project_folder, *task.files)
        if start not in projects:
            source = _project(workflow, task, snapshot, hidden, scratch)
            files = bundles.digest_files(bundles.collect(source.folder, PurePosixPath()))
            content = (files, task.repository and task.repository.url, *source.parts)
            projects[start] = by_content.setdefault(content, source)
        projects[start].tasks.append(task.id)
    return [
        *by_content.values(),
        *(_plugin(each, n, hidden, scratch) for n, each in enumerate(workflow.plugins)),
        *(_skills(each, n, hidden, scratch) for n, each in enumerate(workflow.skills)),
    ]


def _project(
    workflow: Workflow, task: Task, snapshot: Snapshot | None, hidden: Sequence[Path], scratch: Path
) -> Source:
    """Return the workflow's `files`, with those files of the repository that hold a part."""
    folder = _new_folder(scratch)
    with folders.scratch("tree", scratch) as tree:
        if snapshot:
            _unpack(snapshot, tree)
        for target, path in task.files.items():  # They are the task's, and no workflow's.
            for name in bundles.collect(path, PurePosixPath(task.project_folder, target), hidden):
                (tree / name).unlink(missing_ok=True)
        at_start = {PurePosixPath(path.relative_to(tree)) for path in tree.rglob("*")}
        laid = {
            target: _lay(
                bundles.collect(path, PurePosixPath(task.project_folder, target), hidden), tree
            )
            for target, path in workflow.files.items()
        }
        origins = {name: Origin(path) for files in laid.values() for name, path in files.items()}
        parts = in_project(tree, task.project_folder)
        holders = {cut.file for part in parts for cut in part.cuts}
        own = {name: _in_repository(task, name, folder) for name in holders & at_start}
        origins = own | origins
        bundles.copy({name: tree / name for name in origins}, folder)
    names = {target: set(files) for target, files in laid.items()}
    return Source("files", folder, parts, origins, laid=names, in_repository=own)


def _unpack(snapshot: Snapshot, tree: Path) -> None:
    def inside(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo | None:
        name = PurePosixPath(member.name).relative_to(Layout().workspace)
        try:
            kept = tarfile.data_filter(member.replace(name=str(name)), path)
        except tarfile.FilterError:  # A link that leads out stands for nothing in a run.
            return None
        return None if name.is_relative_to(".git") else kept

    with tarfile.open(snapshot.archive) as tar:
        tar.extractall(tree, filter=inside)


def _lay(files: bundles.Bundle, tree: Path) -> dict[PurePosixPath, Path]:
    """Copy files over a tree, and return them by the names that they have there."""
    named = {real_name(tree, tree / name): path for name, path in files.items()}
    for name in named:
        (tree / name).unlink(missing_ok=True)
    bundles.copy(named, tree)
    return named


def _in_repository(task: Task, name: PurePosixPath, copy: Path) -> Origin:
    assert task.repository
    url = task.repository.url
    is_bare = all(Path(url, each).exists() for each in ("HEAD", "objects"))
    if is_remote(url) or is_bare:
        return Origin(copy / name, without_password(url), name)
    return Origin(Path(url, name))


def _plugin(plugin: Plugin, index: int, hidden: Sequence[Path], scratch: Path) -> Source:
    downloads, folder = _new_folder(scratch), _new_folder(scratch)
    files = files_that_matter(plugin_files(plugin, hidden, downloads), plugin.ignore)
    bundles.copy(files, folder)
    origins = _origins(files, plugin, downloads)
    if _MANIFEST in files and files[_MANIFEST].parent.parent == downloads:
        del origins[_MANIFEST]  # bench wrote it, for a plugin that has none.
    return Source("plugins", folder, in_plugin(folder), origins, index)


def _skills(entry: Plugin, index: int, hidden: Sequence[Path], scratch: Path) -> Source:
    downloads, folder = _new_folder(scratch), _new_folder(scratch)
    files = skill_files([entry], hidden, downloads)
    bundles.copy(files, folder)
    return Source("skills", folder, in_skills(folder), _origins(files, entry, downloads), index)


def _origins(files: bundles.Bundle, entry: Plugin, downloads: Path) -> dict[PurePosixPath, Origin]:
    """Return where the files came from. Each repository has one folder in `downloads`."""
    repository = without_password(entry.url or f"the repository of {entry.name or entry.path}")

    def origin(path: Path) -> Origin:
        if not path.is_relative_to(downloads):
            return Origin(path)
        return Origin(path, repository, PurePosixPath(*path.relative_to(downloads).parts[1:]))

    return {name: origin(path) for name, path in files.items()}


def _new_folder(scratch: Path) -> Path:
    return Path(os.path.realpath(tempfile.mkdtemp(dir=scratch)))
