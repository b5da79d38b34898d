"""The set-up commands that put a run's skills where Claude Code looks for them."""

from __future__ import annotations

import shlex

from orchestrator.inputs.skills import SKILLS_FOLDER
from orchestrator.run.cell import Cell

__all__ = ["skill_commands"]

_UPLOADED = f"/{SKILLS_FOLDER}"


def skill_commands(cell: Cell) -> list[str]:
    """Return the commands for a container. Their paths would be this machine's in a local run."""
    if cell.engine.kind == "local":
        return []
    has_other_home = cell.task.sandbox.user == "root"
    return [_install(_UPLOADED)] if cell.workflow.skills and has_other_home else []


def _install(folder: str) -> str:
    source, home = shlex.quote(f"{folder}/."), "~/.claude/skills"
    return f"mkdir -p {home} && {{ test {source} -ef {home} || cp -RL {source} {home}; }}"
