"""A benchmark as the rest of bench sees it: defaults applied, presets expanded, paths absolute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeVar

from orchestrator.config.document import nearest
from orchestrator.config.schema import (
    DeveloperSettings,
    JudgeSettings,
    Repository,
    SandboxSettings,
    Settings,
    check_name,
)
from orchestrator.errors import ConfigError
from sandbox.contract import Phase

__all__ = ["Benchmark", "Criterion", "HiddenTests", "Task", "Workflow"]

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class HiddenTests:
    path: Path
    cases_by_file: dict[str, int]
    """How many tests each file's source defines, by its path below the tests' folder."""


@dataclass(frozen=True)
class Criterion:
    name: str
    weight: float
    """The share of the score. A task's weights add up to 1."""
    description: str | None
    tests: HiddenTests | None
    command: str | None
    timeout_seconds: float
    test_timeout_seconds: float

    @property
    def kind(self) -> Literal["tests", "command", "judged"]:
        return "tests" if self.tests else "command" if self.command else "judged"


@dataclass(frozen=True)
class Task:
    id: str
    prompt: str
    repository: Repository | None
    brief: str | None
    criteria: list[Criterion]
    tags: list[str]


@dataclass(frozen=True)
class Workflow:
    name: str
    type: str
    version: str
    settings: Settings
    phases: list[Phase]
    plugins: list[Path]
    setup: list[str]
    files: dict[str, Path]
    mcp_servers: dict[str, dict[str, object]]

    @property
    def key(self) -> str:
        """The name of this workflow's baseline."""
        return f"{self.name}-v{self.version}"


@dataclass(frozen=True)
class Benchmark:
    name: str
    tasks: list[Task]
    workflows: list[Workflow]
    developer: DeveloperSettings
    judge: JudgeSettings
    sandbox: SandboxSettings
    hidden: list[Path]
    """What no Worker may see: this file, and every task's tests."""
    warnings: list[str]
    unsupported: list[str]
    """Valid settings that this version cannot honour. They stop a run."""

    def narrow(
        self, workflows: Sequence[str], tasks: Sequence[str], version: str | None
    ) -> Benchmark:
        """Keep only the workflows and tasks named, if any are, and override the version."""
        chosen = _choose("workflow", {each.name: each for each in self.workflows}, workflows)
        if version is not None:
            try:
                chosen = [replace(each, version=check_name(version)) for each in chosen]
            except ValueError as error:
                raise ConfigError(f"--version: {error}") from error
        by_id = {task.id: task for task in self.tasks}
        return replace(self, workflows=chosen, tasks=_choose("task", by_id, tasks))


def _choose(kind: str, items: dict[str, _Item], names: Sequence[str]) -> list[_Item]:
    for name in names:
        if name not in items:
            raise ConfigError(f"--{kind}: there is no {kind} `{name}`. {nearest(name, items)}")
    return [item for name, item in items.items() if not names or name in names]
