"""The files of a workflow's skills, which a box gets as the Worker's own."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.benchmark import Task
from orchestrator.config.fields import slug
from orchestrator.config.plugins import Plugin
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE, declared_name, locate_skills
from orchestrator.errors import ConfigError
from orchestrator.inputs.git import without_password
from orchestrator.inputs.plugin_contents import files_that_matter
from orchestrator.inputs.plugins import fetch_folder
from sandbox.contract import Layout

__all__ = ["SKILLS_FOLDER", "pack_task_skills", "skill_files"]

SKILLS_FOLDER = PurePosixPath(Layout().home, ".claude", "skills")
"""It lies outside the workspace, so that skills are no part of the project or of the work."""

# A skill refers to its README by a bare name, so a skill's documents are never taken for paperwork.
_KEEP_DOCUMENTS = ("!/README*.md", "!/CONTRIBUTING*.md", "!/CHANGELOG*.md")


def skill_files(
    sources: Sequence[Plugin], hidden: Sequence[Path], scratch: Path
) -> dict[PurePosixPath, Path]:
    """Return the skills' files, each under its skill's name. A skill's evals are left out."""
    files: dict[PurePosixPath, Path] = {}
    for source in sources:
        label = without_password(source.url or source.path or "")
        try:
            root = fetch_folder(source, hidden, scratch)
            folders = locate_skills(root, source.name)
        except ValueError as error:
            raise ConfigError(f"The skills in {label}: {error}") from error
        for folder in folders:
            name = folder.name
            if source.url and not source.path and folder == root:  # A clone's folder has no name.
                name = slug(declared_name(folder) or Path(label).name.removesuffix(".git"))
            if PurePosixPath(name, SKILL_FILE) in files:
                raise ConfigError(f"A workflow has two skills named `{name}`. Keep one.")
            without = [*hidden, (folder / EVALS_FOLDER).resolve()]
            found = bundles.collect(folder, PurePosixPath(), without)
            kept = files_that_matter(found, [*_KEEP_DOCUMENTS, *source.ignore])
            if PurePosixPath(SKILL_FILE) not in kept:
                raise ConfigError(f"The {SKILL_FILE} of `{name}` is ignored, so it cannot load.")
            files |= {name / at: path for at, path in kept.items() if not bundles.is_export(path)}
    return files


def pack_task_skills(task: Task, hidden: Sequence[Path], scratch: Path) -> Path | None:
    """Return an archive of the skills that lie in a task's folder, unless its image has them."""
    if not task.skills or task.skills.in_image:
        return None
    sources = [Plugin(path=str(folder.resolve())) for folder in task.skills.folders]
    files = {SKILLS_FOLDER / at: path for at, path in skill_files(sources, hidden, scratch).items()}
    return bundles.pack(files, scratch / f"{bundles.digest(task.id)}.skills")
