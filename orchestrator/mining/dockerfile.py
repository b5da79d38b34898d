"""Whether a repository's Dockerfile can serve for its old commits."""

from __future__ import annotations

from pathlib import Path, PurePosixPath

from orchestrator.engines.context import BuildContext
from orchestrator.errors import ConfigError
from orchestrator.mining.files import role_of
from orchestrator.mining.project import Project
from orchestrator.units import some_of

__all__ = ["require_no_solutions"]


def require_no_solutions(dockerfile: Path, project: Project) -> None:
    """Refuse a Dockerfile that copies today's code or history, which hold every task's answer."""
    context, root = BuildContext(dockerfile, ()), project.history.folder
    copied = [path.relative_to(root) for path in context.copied() if path.is_relative_to(root)]
    tracked = set(project.git("ls-tree", "-r", "-z", "--name-only", project.head).split("\0"))

    def holds_answers(path: PurePosixPath) -> bool:
        is_code = str(path) in tracked and role_of(str(path), project.paths) in ("source", "test")
        return is_code or path.parts[0] == ".git"

    if leaks := [str(path) for path in map(PurePosixPath, copied) if holds_answers(path)]:
        leaks.sort(key=lambda name: name.startswith("."))
        raise ConfigError(
            f"{dockerfile} copies {some_of(leaks, 3)} as they are today, so every task's solution"
            " would be in the image. Give --dockerfile one that installs only tools and"
            " dependencies, or use --image and --setup."
        )
