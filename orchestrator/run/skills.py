"""The set-up commands that put a run's skills where Claude Code looks for them."""

from __future__ import annotations

import shlex

from orchestrator.config.benchmark import TaskSkills
from orchestrator.config.skills import SKILL_FILE
from orchestrator.inputs.skills import SKILLS_FOLDER
from orchestrator.run.cell import Cell
from sandbox.contract import Layout

__all__ = ["skill_commands"]

_UPLOADED = f"/{SKILLS_FOLDER}"


def skill_commands(cell: Cell) -> list[str]:
    """Return the commands for a container. Their paths would be this machine's in a local run."""
    if cell.engine.kind == "local":
        return []
    commands, own = [], cell.task.skills
    if own and cell.workflow.task_skills is False:
        commands += _remove(own, keep_uploaded=bool(cell.workflow.skills))
    elif own and own.in_image:
        commands.append(_install(own.in_image))
    has_other_home = cell.task.sandbox.user == "root"
    if has_other_home and (cell.workflow.skills or cell.skills_archive):
        commands.append(_install(_UPLOADED))
    return commands


def _remove(skills: TaskSkills, *, keep_uploaded: bool) -> list[str]:
    """Return commands that remove every copy. An image often has one for each of many agents."""
    commands = [shlex.join(["rm", "-rf", "--", skills.in_image])] if skills.in_image else []
    if skills.folders:
        names = " -o ".join(f"-name {shlex.quote(folder.name)}" for folder in skills.folders)
        # The workflow's own plugins and skills may have the same names.
        kept = [f"/{Layout().inputs}", *([_UPLOADED] if keep_uploaded else [])]
        skipped = "".join(f" -path {folder} -prune -o" for folder in kept)
        commands.append(
            f"find / -xdev{skipped} -type d ! -readable -prune"
            f" -o -type d \\( {names} \\) -exec test -f {{}}/{SKILL_FILE} \\;"
            " -prune -exec rm -rf {} +"
        )
    return commands


def _install(folder: str) -> str:
    source, home = shlex.quote(f"{folder}/."), "~/.claude/skills"
    return f"mkdir -p {home} && {{ test {source} -ef {home} || cp -RL {source} {home}; }}"
