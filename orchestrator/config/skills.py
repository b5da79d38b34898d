"""Finds the skills in a folder."""

from __future__ import annotations

from pathlib import Path

from orchestrator.config.document import suggest
from sandbox.parts.inventory import plugin_parts

__all__ = ["EVALS_FOLDER", "SKILL_FILE", "declared_name", "locate_skills"]

SKILL_FILE = "SKILL.md"
EVALS_FOLDER = "evals"


def locate_skills(folder: Path, name: str | None = None) -> list[Path]:
    """Return the skill that a folder is, or the skills that it holds, or the one of this name.

    Raises:
        ValueError: If there is none, or if one has a misspelt SKILL.md.
    """
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder. Name the folder that holds {SKILL_FILE}.")
    found = [folder] if (folder / SKILL_FILE).is_file() else _skills_below(folder)
    if not found:
        raise ValueError(f"{folder} holds no {SKILL_FILE}, and no folder with one.")
    names = [each.name for each in found]
    if name and name not in names:
        raise ValueError(f"{folder} has no skill `{name}`. {suggest(name, names)}")
    return [each for each in found if name in (None, each.name)]


def declared_name(folder: Path) -> str | None:
    """Return the `name` in the front matter of the skill that a folder is."""
    parts = plugin_parts(folder, folder.name, {"skills": "."})
    names = (part.definition.get("name") for part in parts if part.file == folder / SKILL_FILE)
    return next((str(name) for name in names if name), None)


def _skills_below(folder: Path) -> list[Path]:
    for place in (folder / "skills", folder, folder / ".claude" / "skills"):
        files = [each for each in sorted(place.glob("*/*")) if each.name.lower() == "skill.md"]
        if misspelt := [each for each in files if each.name != SKILL_FILE]:
            raise ValueError(f"Claude Code would not load {misspelt[0]}. Name it {SKILL_FILE}.")
        if files:
            return [each.parent for each in files]
    return []
