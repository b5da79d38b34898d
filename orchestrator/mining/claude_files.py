"""Finding a project's set-up for Claude Code, as it is in the user's checkout today."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePosixPath

from orchestrator.mining.project import Project, Tree

__all__ = ["find_claude_files", "find_claude_files_out_of_reach"]

_PERSONAL = re.compile(
    r".*\.local\..*|.*\.(lock|log)|worktrees|plans|agent-memory-local|\.DS_Store"
)
"""In `.claude`, these belong to one person or one session, or hold copies of today's source."""
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.md)\b")
_DESCRIBES_TODAYS_CODE = re.compile(r"readme|change|history|news", re.IGNORECASE)


def find_claude_files(project: Project) -> list[str]:
    """Return each CLAUDE.md, what they import, and the parts of `.claude`, from the project."""
    folder = project.checkout
    if not folder:
        return []
    own = PurePosixPath(project.folder)
    nested = [name for name in Tree(project, project.head).names if name.endswith("/CLAUDE.md")]
    nested = [name for name in nested if not project.paths.is_test(str(own / name))]
    named = dict.fromkeys(["CLAUDE.md", ".claude/CLAUDE.md", *nested])
    found = [name for name in named if (folder / name).is_file()]
    for name in found:  # The list grows, since an imported file may import others.
        found += [each for each in _imports(folder, name) if each not in found]
    parts = [path for path in sorted(folder.glob(".claude/*")) if path.exists()]
    shared = [f".claude/{path.name}" for path in parts if not _PERSONAL.fullmatch(path.name)]
    return [name for name in found if not name.startswith(".claude/")] + shared


def find_claude_files_out_of_reach(project: Project) -> list[str]:
    """Return the set-up that no workflow's `files` can name.

    That is all of it if there is no checkout, and otherwise what lies above the project's folder.
    """
    own = PurePosixPath(project.folder)
    folders = [*own.parents] if project.checkout else [own, *own.parents]
    names = [str(folder / name) for folder in folders for name in ("CLAUDE.md", ".claude")]
    if not names:
        return []
    listed = project.git(
        "--literal-pathspecs", "ls-tree", "-z", "--name-only", project.head, *names
    )
    return [project.paths.in_project(name) for name in listed.split("\0") if name]


def _imports(folder: Path, name: str) -> list[str]:
    """Return the instructions that a file imports with `@`, or is a link to.

    An old commit keeps its own README.
    """
    text = (folder / name).read_text(encoding="utf-8-sig", errors="replace")
    linked = [(folder / name).readlink()] if (folder / name).is_symlink() else []
    named = [*linked, *_IMPORT.findall(text)]
    paths = (Path(os.path.normpath((folder / name).parent / each)) for each in named)
    return [
        str(path.relative_to(folder))
        for path in dict.fromkeys(paths)
        if path.is_relative_to(folder)
        and path.is_file()
        and not _DESCRIBES_TODAYS_CODE.match(path.name)
    ]
