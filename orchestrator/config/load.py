"""Loads a `Benchmark` from a file, with every check that needs no model and no clone."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import yaml
from msgspec import structs

from orchestrator.bundles import digest
from orchestrator.config import models, schema
from orchestrator.config.benchmark import Benchmark, Task, Workflow
from orchestrator.config.document import Document, Keys, suggest
from orchestrator.config.effort import why_unavailable
from orchestrator.config.evaluation import JudgeSettings
from orchestrator.config.fields import slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.kinds import read_source
from orchestrator.config.matrix import Choice, Matrix, counterparts
from orchestrator.config.plugins import Plugin, is_remote, locate_plugin
from orchestrator.config.providers import chosen_cloud, pinned_model
from orchestrator.config.reader import Reader
from orchestrator.config.releases import why_undrivable
from orchestrator.config.skills import locate_skills
from orchestrator.config.tasks import TaskFile
from orchestrator.errors import ConfigError
from orchestrator.templates import prompt
from sandbox.contract import PROMPT_PLACEHOLDERS, Phase

__all__ = ["SCHEMA_FILE", "load_benchmark", "load_prompt", "load_text"]

SCHEMA_FILE = "bench.schema.json"
"""The JSON Schema that `bench init` writes beside a benchmark file."""
_PRICE_ADVICE = "Give it one under `prices`."


def load_benchmark(path: Path, *, inputs: bool = True) -> Benchmark:
    """Read and check a benchmark file, or a file in a foreign format.

    Args:
        path: The file.
        inputs: Whether the tests, plugins and files that it names must exist and be valid.
            Reading stored results does not need them.

    Raises:
        ConfigError: With file, line and key.
    """
    source = Source(path, inputs)
    content = read_source(source)
    if isinstance(content, list) and any(task.skills for task in content):
        content = _with_and_without_skills(path)
        source.warnings.clear()  # The tasks are read once more, as a source.
    if isinstance(content, list):
        raise ConfigError(f"{path} holds only tasks. Name it under `tasks` in a benchmark file.")
    benchmark = _Loader(Reader(content, inputs=inputs, warnings=source.warnings)).load()
    return replace(benchmark, file=path.parent.resolve() / path.name)


def _with_and_without_skills(path: Path) -> Document:
    """Return a benchmark file for a folder of Harbor tasks that bring skills."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    workflows = {
        "direct": {"type": "direct", "task_skills": False},
        "with-skills": {"type": "direct", "task_skills": True},
    }
    content = {"name": slug(folder.name), "tasks": str(folder), "workflows": workflows}
    return Document(folder / "bench.yaml", content=yaml.safe_dump(content).encode())


def load_prompt(text: str, model: str | None, criteria: Sequence[str]) -> Benchmark:
    """Return the benchmark of a one-off task, with a workflow for each preset."""
    judged = [{"name": f"criterion-{n}", "description": d} for n, d in enumerate(criteria, 1)]
    content = {
        "name": f"prompt-{digest([text, model])[:8]}",
        "prompt": text,
        "defaults": {"model": model},
        "evaluation": {"criteria": judged},
        "workflows": {name: {"type": name} for name in ("direct", "plan_then_implement")},
    }
    return load_text(Path("--prompt"), yaml.safe_dump(content))


def load_text(path: Path, text: str) -> Benchmark:
    """Return the benchmark that a file at this path would give if it held this text."""
    document = Document(path, content=text.encode())
    return _Loader(Reader(document, inputs=True, warnings=[])).load()


def _priced_id(name: str) -> str:
    """Return the id that a key of `prices` stands for. A request's id has no context size."""
    return (pinned_model(name, os.environ) or "").partition("[")[0] or name


class _Loader:
    """Resolves each section of one benchmark file, and collects the warnings."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._task_file = TaskFile(reader)
        self._file = self._task_file.file
        own_prices = {
            _priced_id(name): models.own_price(**dict(each))
            for name, each in self._file.prices.items()
        }
        self._prices = models.Prices(own_prices, chosen_cloud(os.environ))
        self._unsupported: list[str] = []

    def load(self) -> Benchmark:
        tasks = self._task_file.tasks()
        workflows = self._workflows([task.id for task in tasks])
        for name, section in self._file.workflows.items():
            has_no_effect = section.task_skills is not None and not any(t.skills for t in tasks)
            if has_no_effect and self._reader.inputs:
                keys = ("workflows", name, "task_skills")
                raise self._reader.error(keys, "no task is a Harbor task with skills.")
        judge = self._judge()
        developer = self._developer(tasks)
        hidden = self._hidden_paths(tasks)
        self._refuse_hidden_inputs(hidden)
        return Benchmark(
            name=self._file.name,
            tasks=tasks,
            workflows=workflows,
            developer=developer,
            judge=judge,
            sandbox=self._task_file.sandbox,
            prices=self._prices,
            min_difference=self._file.comparison.min_difference,
            hidden=hidden,
            warnings=list(dict.fromkeys(self._reader.warnings)),
            unsupported=list(dict.fromkeys(self._unsupported)),
            runs=self._file.runs,
            added_files=[target for workflow in workflows for target in workflow.files],
            matrix=list(self._file.matrix),
            counterparts=counterparts(workflows, list(self._file.matrix)),
        )

    def _judge(self) -> JudgeSettings:
        model = self._reader.model(("judge", "model"), self._file.judge.model)
        if not self._prices.covers(model):
            text = f"no price is known for `{model}`. {_PRICE_ADVICE}"
            self._reader.warn(("judge", "model"), text)
        return self._file.judge.model_copy(update={"model": model})

    def _developer(self, tasks: list[Task]) -> schema.DeveloperSettings:
        developer = self._file.developer.model_copy()
        if developer.mode == "model":
            developer.model = self._reader.model(("developer", "model"), developer.model)
        elif any(task.brief for task in tasks):
            text = "the rules read no brief. Use `developer.mode: model`, or `answers`."
            self._reader.warn(("developer", "mode"), text)
        return developer

    def _hidden_paths(self, tasks: list[Task]) -> list[Path]:
        """Return the files and folders that no Worker may see."""
        files_read = self._task_file.files_read
        secrets = [path for task in tasks for path in task.evaluation.secrets]
        # If the benchmark file lies inside a plugin, these two must not be copied with the plugin,
        # even when this batch stores its results elsewhere. Earlier results hold solutions.
        folder = files_read[0].parent
        generated = [folder / SCHEMA_FILE, folder / "results" / self._file.name]
        return [*dict.fromkeys([*files_read, *secrets]), *filter(os.path.lexists, generated)]

    def _refuse_hidden_inputs(self, hidden: list[Path]) -> None:
        if not self._reader.inputs:
            return
        for reader, keys, path in self._task_file.worker_inputs:
            if any(path.is_relative_to(secret) for secret in hidden):
                raise reader.error(keys, f"{path} is hidden from the Worker. Move it.")

    def _workflows(self, task_ids: list[str]) -> list[Workflow]:
        sections = self._file.workflows
        if not sections:
            example = "such as `workflows: {direct: {type: direct}}`"
            raise self._reader.error(("workflows",), f"give at least one, {example}.")
        placed = [
            (("workflows", declared), self._workflow(declared, name, choices, task_ids))
            for declared, name, choices in Matrix(self._reader, self._file.matrix).cells(sections)
        ]
        self._reader.require_distinct((keys, each.name) for keys, each in placed)
        self._reader.require_distinct((keys, each.key) for keys, each in placed)
        return [each for _, each in placed]

    def _workflow(
        self, declared: str, name: str, choices: Mapping[str, Choice], task_ids: list[str]
    ) -> Workflow:
        keys, section = ("workflows", declared), self._file.workflows[declared]
        for i, task in enumerate(section.tasks or ()):
            if self._reader.inputs and task not in task_ids:
                text = f"there is no task `{task}`. {suggest(task, task_ids)}"
                raise self._reader.error((*keys, "tasks", i), text)
        return Workflow(
            name=name,
            type=section.type,
            version=section.version,
            settings=self._settings(keys, section, choices),
            phases=self._phases((*keys, "phases"), section),
            plugins=[self._plugin((*keys, "plugins", i), p) for i, p in enumerate(section.plugins)],
            skills=[
                self._plugin((*keys, "skills", i), each, locate_skills)
                for i, each in enumerate(section.skills)
            ],
            task_skills=section.task_skills,
            setup=section.setup,
            files={
                target: self._task_file.worker_input((*keys, "files", target), location)
                for target, location in section.files.items()
            },
            mcp_servers={
                server: config.model_dump(exclude_none=True)
                for server, config in section.mcp_servers.items()
            },
            tasks=frozenset(section.tasks) if section.tasks else None,
            without=section.without,
            matrix_labels={setting: choice.label for setting, choice in choices.items()},
        )

    def _settings(
        self, keys: Keys, section: schema.WorkflowSection, choices: Mapping[str, Choice]
    ) -> schema.Settings:
        """Return the file's `defaults` with the matrix's and the workflow's settings over them."""
        own = section.model_dump(include=set(schema.Settings.model_fields), exclude_unset=True)
        places: dict[str, Keys] = {
            setting: (*(keys if setting in own else ("defaults",)), setting)
            for setting in schema.Settings.model_fields
        }
        for choice in choices.values():
            own |= choice.settings
            places |= dict.fromkeys(choice.settings, choice.keys)
        settings = self._file.defaults.model_copy(update=own)
        settings.model = self._reader.model(places["model"], settings.model)
        if self._reader.inputs:
            self._require_available(settings, places)
        has_own_budget = settings.max_budget_usd and "max_budget_usd" in settings.model_fields_set
        for model in self._unpriced_models(settings):
            cause = f"no price is known for `{model}`, so"
            warning = f"{cause} the cost is unknown. {_PRICE_ADVICE}"
            self._reader.warn(places["model"], warning)
            if has_own_budget:
                at = places["max_budget_usd"]
                problem = f"{cause} this limit cannot be held. {_PRICE_ADVICE} Or use `max_tokens`."
                self._unsupported.append(self._reader.document.locate(at, problem))
        return settings

    def _require_available(self, settings: schema.Settings, places: Mapping[str, Keys]) -> None:
        if settings.effort and (problem := why_unavailable(settings.effort, settings.model)):
            raise self._reader.error(places["effort"], problem)
        if settings.claude_code and (problem := why_undrivable(settings.claude_code)):
            raise self._reader.error(places["claude_code"], problem)

    def _unpriced_models(self, settings: schema.Settings) -> list[str]:
        used = [settings.model]
        if self._file.developer.mode == "model":
            used.append(models.resolve(self._file.developer.model))
        return [model for model in used if not self._prices.covers(model)]

    def _phases(self, keys: Keys, section: schema.WorkflowSection) -> list[Phase]:
        if section.type != "multi_command":
            if section.phases:
                text = f"`{section.type}` has its own phases. Use `type: multi_command` for yours."
                raise self._reader.error(keys, text)
            return _preset_phases(section.type)
        phases = [Phase(**phase.model_dump()) for phase in section.phases]
        if not phases:
            raise self._reader.error(keys, "a `multi_command` workflow needs at least one phase.")
        self._reader.require_distinct(
            ((*keys, i, "name"), phase.name) for i, phase in enumerate(phases)
        )
        self._check_placeholders(keys, phases)
        return phases

    def _check_placeholders(self, keys: Keys, phases: list[Phase]) -> None:
        for i, phase in enumerate(phases):
            for name in re.findall(r"\{\{\s*(\w+)\s*\}\}", phase.prompt):
                if name not in PROMPT_PLACEHOLDERS:
                    text = f"`{name}` is no placeholder, and is sent as it stands."
                    self._reader.warn(
                        (*keys, i, "prompt"), f"{text} {suggest(name, PROMPT_PLACEHOLDERS)}"
                    )
        if not any(re.search(r"\{\s*(prompt|task)\s*\}", phase.prompt) for phase in phases):
            self._reader.warn(
                keys, "no phase uses {{prompt}}, so the Worker is never told the task."
            )

    def _plugin(
        self,
        keys: Keys,
        plugin: Plugin,
        locate: Callable[[Path, str | None], object] = locate_plugin,
    ) -> Plugin:
        if plugin.url:
            url = plugin.url if is_remote(plugin.url) else str(self._reader.path(keys, plugin.url))
            return plugin.model_copy(update={"url": url})
        folder = self._task_file.worker_input(keys, plugin.path or "")
        if self._reader.inputs:
            try:
                locate(folder, plugin.name)
            except ValueError as error:
                raise self._reader.error(keys, str(error)) from error
        return plugin.model_copy(update={"path": str(folder)})


def _preset_phases(workflow_type: str) -> list[Phase]:
    # Both presets implement with the same permissions, so that only the planning differs.
    implement = Phase(name="implementation", permission_mode="bypassPermissions", prompt="{task}")
    if workflow_type == "direct":
        return [implement]
    return [
        Phase(name="planning", permission_mode="plan", prompt="{task}"),
        structs.replace(implement, prompt=prompt("implement"), follows_approval=True),
    ]
