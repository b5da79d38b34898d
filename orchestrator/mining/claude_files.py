"""Finding a project's set-up for Claude Code, as it is in the user's checkout today."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.mining.project import Project, Tree

__all__ = ["find_claude_files"]

_PERSONAL = ("settings.local.json", "worktrees", "plans", "agent-memory-local", ".DS_Store")
"""In `.claude`, these belong to one person, or hold copies of today's source."""
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.md)\b")
_DESCRIBES_TODAYS_CODE = re.compile(r"readme|change|history|news", re.IGNORECASE)


def find_claude_files(project: Project) -> list[str]:
    """Return each CLAUDE.md, what they import, and the parts of `.claude`, from the project."""
    folder = project.checkout
    if not folder:
        return []
    nested = [name for name in Tree(project, project.head).names if name.endswith("/CLAUDE.md")]
    named = dict.fromkeys(["CLAUDE.md", ".claude/CLAUDE.md", *nested])
    found = [name for name in named if (folder / name).is_file()]
    for name in found:  # The list grows, since an imported file may import others.
        found += [each for each in _imports(folder, name) if each not in found]
    parts = [path for path in sorted(folder.glob(".claude/*")) if path.exists()]
    shared = [f".claude/{path.name}" for path in parts if path.name not in _PERSONAL]
    return [name for name in found if not name.startswith(".claude/")] + shared


def _imports(folder: Path, name: str) -> list[str]:
    """Return the instructions that a file imports with `@`. An old commit keeps its own README."""
    text = (folder / name).read_text(encoding="utf-8-sig", errors="replace")
    paths = (
        Path(os.path.normpath((folder / name).parent / each)) for each in _IMPORT.findall(text)
    )
    return [
        str(path.relative_to(folder))
        for path in dict.fromkeys(paths)
        if path.is_relative_to(folder)
        and path.is_file()
        and not _DESCRIBES_TODAYS_CODE.match(path.name)
    ]
