"""What the formats for the evals of skills and plugins share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from orchestrator.config.fields import slug
from orchestrator.config.formats.base import Source
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE, locate_skills

__all__ = ["eval_benchmark", "find_skill", "hidden_folders", "prompt_keys", "require_skill"]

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


def prompt_keys(prompt: str) -> dict[str, Any]:
    """Return a task's keys for a prompt that its author means as if typed into Claude Code."""
    return {"prompt": prompt, "slash_command": bool(re.match(r"/[\w:.-]+(\s|$)", prompt))}


def hidden_folders(file: Path, skill: Path) -> list[str]:
    """Return the folders that may hold expected answers for the evals in a file.

    skill-creator keeps earlier outputs and their grades in NAME-workspace, beside the skill.
    """
    above = [each for each in file.resolve().parents[:2] if not skill.is_relative_to(each)]
    folders = [each for each in above if each.name == EVALS_FOLDER]
    folders += [skill / EVALS_FOLDER, skill.parent / f"{skill.name}-workspace"]
    return [str(each) for each in dict.fromkeys(folders) if each.is_dir()]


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
