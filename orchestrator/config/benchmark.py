"""A benchmark as the rest of bench sees it: defaults applied, presets expanded, paths absolute."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from orchestrator.config.document import suggest
from orchestrator.config.evaluation import Criterion, Evaluation, JudgeSettings
from orchestrator.config.fields import check_name
from orchestrator.config.models import Prices
from orchestrator.config.plugins import Plugin
from orchestrator.config.releases import PINNED_RELEASE
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.schema import DeveloperSettings, Repository, Settings
from orchestrator.errors import ConfigError
from sandbox.contract import Phase

__all__ = ["AUTO_VERSION", "Benchmark", "Content", "Overlay", "Task", "TaskSkills", "Workflow"]

AUTO_VERSION = "auto"

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class TaskSkills:
    """The skills that come with a Harbor task."""

    folders: Sequence[Path] = ()
    """Each skill's folder on this machine."""
    in_image: str | None = None
    """The image's folder of skills, which the task asks to have installed."""


@dataclass(frozen=True)
class Task:
    id: str
    prompt: str
    repository: Repository | None
    brief: str | None
    evaluation: Evaluation
    sandbox: SandboxSettings
    tags: list[str]
    timeout_seconds: float | None = None
    """The task's own limit. The lower of it and the workflow's holds."""
    commit: str | None = None
    """The commit that solves the task. `inputs.resolve` fills in the start and the prompt."""
    test_paths: Sequence[str] = ()
    """Patterns for the project's test files, in place of the usual ones."""
    setup_ref: str | None = None
    """The earlier commit that `sandbox.setup` sees, if this task shares another's image."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Inputs that every workflow gets, by their place in the project."""
    setup: Sequence[str] = ()
    """Commands that run at the start of each run, before the workflow's."""
    max_turns: int | None = None
    allowed_tools: Sequence[str] | None = None
    first_reply_only: bool = False
    slash_command: bool = False
    commit_setup: bool = True
    skills: TaskSkills | None = None

    @property
    def criteria(self) -> list[Criterion]:
        return self.evaluation.criteria

    @property
    def project_folder(self) -> str:
        """Where the Worker and the checks start, relative to the workspace. Empty for its root."""
        return self.repository.path if self.repository else ""


@dataclass(frozen=True)
class Content:
    """What a workflow is made of, once its files have been read."""

    version: str = ""
    """The version that `auto` gives this content."""
    commit: str | None = None
    uncommitted: bool = False
    """Whether the workflow has changes that `commit` lacks."""
    listings: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """For the digest of its plugins and that of its `files`, each file's digest by its name."""
    whole_plugins_digest: str | None = None
    """The digest of its plugins with their paperwork and logs."""


@dataclass(frozen=True)
class Overlay:
    """The files that a variant of a workflow has in place of those in one task's repository."""

    folder: Path
    """It is laid over the repository's root."""
    without: Sequence[str]
    """Patterns for the files that leave the repository first, so that git cannot show them."""


@dataclass(frozen=True)
class Workflow:
    name: str
    type: str
    version: str
    settings: Settings
    phases: list[Phase]
    plugins: list[Plugin]
    setup: list[str]
    files: dict[str, Path]
    mcp_servers: dict[str, dict[str, object]]
    tasks: frozenset[str] | None = None
    """The ids of the tasks that it runs on. None is all of them."""
    without: Sequence[str] = ()
    """Patterns for the files of a task's repository that this workflow does not get."""
    skills: Sequence[Plugin] = ()
    task_skills: bool | None = None
    """Whether the Worker has a task's own skills. None leaves that to the task."""
    content: Content | None = None
    at_base: bool = False
    """Whether this is the workflow as it was at the ref of `--base`."""
    matrix_labels: Mapping[str, str] = field(default_factory=dict)
    """For each setting that `matrix` crosses it with, the label that its name has for the value."""

    @property
    def declared_name(self) -> str:
        """The name under `workflows`, which all its cells in a matrix share."""
        return self.name.removesuffix("".join(f"+{each}" for each in self.matrix_labels.values()))

    @property
    def release(self) -> str:
        """The version of the SDK release that bundles its Claude Code."""
        return self.settings.claude_code or PINNED_RELEASE

    @property
    def other_release(self) -> str | None:
        """The same, unless that Claude Code comes with bench."""
        return None if self.release == PINNED_RELEASE else self.release

    variant_of: str | None = None
    """The name of the workflow that `bench ablate` made this one from."""
    overlays: Mapping[str, Overlay] = field(default_factory=dict)
    """A variant's own files, by the task's id."""

    @property
    def key(self) -> str:
        """The name of this workflow's baseline."""
        return f"{self.name}-v{self.version}"

    @property
    def named_by_content(self) -> bool:
        return self.content is not None and self.content.version == self.version

    @property
    def listings(self) -> Mapping[str, dict[str, str]]:
        return self.content.listings if self.content else {}

    def stored_as(self, key: str) -> Workflow:
        """Return the workflow with the version of one of its baselines."""
        return replace(self, version=key.removeprefix(f"{self.name}-v"))


@dataclass(frozen=True)
class Benchmark:
    name: str
    tasks: list[Task]
    workflows: list[Workflow]
    developer: DeveloperSettings
    judge: JudgeSettings
    sandbox: SandboxSettings
    """What tasks start from. Each has its own."""
    prices: Prices
    min_difference: float
    hidden: list[Path]
    """What no Worker may see: this file, and every task's tests and solutions."""
    warnings: list[str]
    unsupported: list[str]
    """Valid settings that cannot be honoured. They stop a run."""
    runs: int | None = None
    """The file's own default for `--runs`."""
    added_files: Sequence[str] = ()
    """Where any workflow of the file puts its `files`, also one that `narrow` has left out."""
    file: Path | None = None
    """The benchmark file. None for a one-off task."""
    base: str | None = None
    """The ref of `--base`. With it, each workflow stands twice: as it was there, then as it is."""
    matrix: Sequence[str] = ()
    """The settings that `matrix` crosses. Each of its cells is one of the `workflows`."""
    counterparts: Mapping[str, str] = field(default_factory=dict)
    """By name, the cell of the reference workflow that each other cell is held against."""

    def with_cells(self, names: Sequence[str]) -> list[str]:
        """Return workflows' names, with the cells of a crossed workflow in place of its own."""
        cells: dict[str, list[str]] = {}
        for each in self.workflows:
            cells.setdefault(each.declared_name, []).append(each.name)
        cells |= {each.name: [each.name] for each in self.workflows}
        return [cell for name in names for cell in cells.get("-".join(name.split()), [name])]

    def base_pairs(self) -> list[tuple[Workflow, Workflow]]:
        """Return each workflow of the working tree with itself at the ref of `--base`."""
        earlier = {each.name: each for each in self.workflows if each.at_base}
        present = [each for each in self.workflows if not each.at_base]
        return [(each, earlier[each.name]) for each in present if each.name in earlier]

    def default_runs(self, *, until_decided: bool) -> int:
        return 20 if until_decided else self.runs or 5

    def pairs(self) -> list[tuple[Task, Workflow]]:
        """Return what to run, task by task."""
        return [
            (task, workflow)
            for task in self.tasks
            for workflow in self.workflows
            if workflow.tasks is None or task.id in workflow.tasks
        ]

    def narrow(
        self,
        workflows: Sequence[str] = (),
        tasks: Sequence[str] = (),
        version: str | None = None,
        tags: Sequence[str] = (),
    ) -> Benchmark:
        """Keep the workflows named, and the tasks named or tagged, and override the version."""
        by_name = {each.name: each for each in self.workflows}
        chosen = _choose("workflow", by_name, self.with_cells(workflows))
        if version is not None:
            chosen = [replace(each, version=_check_version(version)) for each in chosen]
        by_id = {task.id: task for task in self.tasks}
        chosen_tasks = _choose("task", by_id, [*tasks, *self._tagged(tags)])
        pairs = replace(self, workflows=chosen, tasks=chosen_tasks).pairs()
        if not pairs:
            own = [f"`{w.name}` runs only on {', '.join(sorted(w.tasks or ()))}" for w in chosen]
            raise ConfigError(f"--workflow: this choice leaves nothing to run. {'; '.join(own)}.")
        paired = {workflow.name for _, workflow in pairs}
        return replace(
            self,
            tasks=list({task.id: task for task, _ in pairs}.values()),
            workflows=[each for each in chosen if each.name in paired],
        )

    def _tagged(self, tags: Sequence[str]) -> list[str]:
        """Return the ids of the tasks that have any of these tags."""
        known = sorted({tag for task in self.tasks for tag in task.tags})
        if tags and not known:
            raise ConfigError("--tag: no task has `tags`.")
        _choose("tag", dict.fromkeys(known), tags)
        return [task.id for task in self.tasks if set(tags) & set(task.tags)]

    def with_plugins(self, locations: Sequence[str]) -> Benchmark:
        """Add plugins to the `multi_command` workflows or, if there is none, to all.

        A plugin's hooks and skills act unasked, so beside those the presets stay the control.
        """
        plugins = [Plugin.model_validate(location) for location in locations]
        for plugin in (each for each in plugins if not each.url):
            plugin.path = str(Path(plugin.path or "").expanduser().resolve())
        takers = [each for each in self.workflows if each.type == "multi_command"] or self.workflows
        workflows = [
            replace(each, plugins=each.plugins + [p for p in plugins if p not in each.plugins])
            if each in takers
            else each
            for each in self.workflows
        ]
        return replace(self, workflows=workflows)


def _check_version(version: str) -> str:
    try:
        return check_name(version)
    except ValueError as error:
        raise ConfigError(f"--version: {error}") from error


def _choose(kind: str, items: dict[str, _Item], names: Sequence[str]) -> list[_Item]:
    names = [name if name in items else "-".join(name.split()) for name in names]
    for name in names:
        if name not in items:
            raise ConfigError(f"--{kind}: there is no {kind} `{name}`. {suggest(name, items)}")
    return [item for name, item in items.items() if not names or name in names]
