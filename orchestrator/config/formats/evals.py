"""What the formats for the evals of skills and plugins share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from orchestrator.config.fields import slug
from orchestrator.config.formats.base import Source
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE, locate_skills

__all__ = ["eval_benchmark", "find_skill", "hidden_folder", "require_skill"]

_LEVELS_UP = 3


def eval_benchmark(name: str, tasks: list[dict[str, Any]], **added: Any) -> dict[str, Any]:
    """Return a benchmark that runs the tasks without and with the `added` keys of a workflow."""
    control = {"type": "direct", "version": "auto"}
    return {
        "name": slug(name),
        "tasks": tasks,
        # An eval is one prompt and one answer, so nobody replies to the Worker.
        "developer": {"mode": "rules", "max_replies": 0},
        "judge": {"rubrics": False},
        "workflows": {"direct": control}
        | {f"with-{key[:-1]}": control | {key: added[key]} for key in added},
    }


def hidden_folder(file: Path) -> list[str]:
    """Return the `evals` folder that a file lies in, since it may hold expected answers too."""
    folder = file.resolve().parent
    return [str(folder)] if folder.name == EVALS_FOLDER else []


def find_skill(file: Path, name: str | None) -> Path | None:
    """Return the skill that a file lies in, or else the one beside the file's folder."""
    above = file.resolve().parents[:_LEVELS_UP]
    if own := next((each for each in above if (each / SKILL_FILE).is_file()), None):
        return own
    for folder in above[:2]:
        try:
            found = locate_skills(folder)
        except ValueError:
            continue
        if len(chosen := [each for each in found if name in (None, each.name)]) == 1:
            return chosen[0]
    return None


def require_skill(source: Source, name: str | None) -> Path:
    """Return the skill that a source's evals are for."""
    if skill := find_skill(source.path, name):
        return skill
    raise source.reader.error(
        (),
        f"there is no {SKILL_FILE} above this file, and no single skill beside it. Move the file"
        f" to the skill's {EVALS_FOLDER}/ folder.",
    )
