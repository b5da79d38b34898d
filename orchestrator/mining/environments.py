"""Deciding how each commit is installed and tested: by flags, by the file, or by the project."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from orchestrator.errors import ConfigError
from orchestrator.mining.project import Project, Tree
from orchestrator.mining.toolchains.base import Environment
from orchestrator.mining.toolchains.kinds import TOOLCHAINS, find_toolchain

__all__ = ["Environments"]

_PARTS = ("command", "report", "setup", "packages", "image", "dockerfile")
_JUNIT_OPTION = re.compile(r"--junit-?xml[= ]['\"]?([^\s'\";&|]+)")
_REPORT_BY_COMMAND = {
    r"\bcargo( \+\S+)? test\b": "libtest",
    r"\bgo test\b.* -(json|v)\b": "go",
    r"\bnode\b.* --test\b": "tap",
}
_EXAMPLE = "such as --test-command 'make test' --report report.xml"


class Environments:
    """The environments of one project, today and at its earlier commits.

    Args:
        flags: The fields of `Environment` that the user gave on the command line.
    """

    def __init__(self, project: Project, flags: Mapping[str, Any]) -> None:
        self._project = project
        self._flags = _with_report(flags)
        tree = Tree(project, project.head)
        self.toolchain = find_toolchain(tree)
        self._detected = (self.toolchain and self.toolchain.environment(tree)) or Environment()
        self.base: dict[str, str] = {k: flags[k] for k in ("image", "dockerfile") if k in flags}
        """The `image` or the `dockerfile` that all commits start from, if not the default."""

    @property
    def newer_image(self) -> str | None:
        """The official image for a project that needs a newer toolchain than Debian's."""
        return self._detected.image

    def today(self) -> Environment:
        """Return the environment for a new file.

        Raises:
            ConfigError: If neither the project nor the flags say how to run the tests.
        """
        environment = self._with_flags(self._detected)
        if environment.command and environment.report:
            return environment
        if environment.command:
            raise ConfigError(
                "--test-command needs --report here: the JUnit XML file that the command writes,"
                " or `go`, `tap` or `libtest` for what it prints."
            )
        if self.toolchain:
            problem = f"this is a {self.toolchain.name} project, but its test runner is unknown"
        else:
            known = ", ".join(each.name for each in TOOLCHAINS)
            problem = f"its toolchain is unknown. bench recognises {known} by their manifests"
        raise ConfigError(
            f"{self._project.name}: {problem}. Say how to run its tests, {_EXAMPLE}. Use --setup"
            " or --image for the tools that they need. In a monorepo, give the project's folder."
        )

    def at(self, commit: str, in_file: Environment) -> Environment | None:
        """Return a commit's environment, or None if it is not known how to run its tests."""
        detected = self.toolchain and self.toolchain.environment(Tree(self._project, commit))
        today = self._with_flags(self._detected)
        # Where the file differs from what would be written today, the user has chosen.
        chosen = {
            part: getattr(in_file, part)
            for part in _PARTS
            if getattr(in_file, part) != getattr(today, part) and not self._is_flagged(part)
        }
        environment = replace(self._with_flags(detected or Environment()), **chosen)
        return environment if environment.command and environment.report else None

    def _is_flagged(self, part: str) -> bool:
        has_own_base = "image" in self._flags or "dockerfile" in self._flags
        return part in self._flags or (has_own_base and part in ("image", "dockerfile", "packages"))

    def _with_flags(self, detected: Environment) -> Environment:
        parts: dict[str, Any] = {"image": None, **self.base}
        if self.base:
            parts["packages"] = ()
        if self.base and "command" not in self._flags:
            parts["setup"] = detected.setup + detected.setup_in_other_image
        return replace(detected, **parts | self._flags)


def _with_report(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Add the report that goes with a test command. It is empty if the command does not show it."""
    command = flags.get("command")
    if not command or "report" in flags:
        return dict(flags)
    if junit := _JUNIT_OPTION.search(command):
        return {**flags, "report": junit[1]}
    if re.search(r"\bpytest\b[^;&|]*$", command):
        return {**flags, "command": f"{command} --junitxml=report.xml", "report": "report.xml"}
    reports = (name for pattern, name in _REPORT_BY_COMMAND.items() if re.search(pattern, command))
    return {**flags, "report": next(reports, "")}
