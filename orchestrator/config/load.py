"""From a benchmark file to a `Benchmark`, with every check that needs no model and no clone."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

import yaml
from msgspec import structs

from orchestrator.bundles import digest
from orchestrator.config import models, schema
from orchestrator.config.benchmark import Benchmark, Workflow
from orchestrator.config.document import Document, Keys, nearest
from orchestrator.config.fields import check_name
from orchestrator.config.plugins import Plugin, is_remote, locate
from orchestrator.config.tasks import TaskFile
from orchestrator.errors import ConfigError
from orchestrator.templates import prompt
from sandbox.contract import PROMPT_PLACEHOLDERS, Phase

__all__ = ["SCHEMA_FILE", "load_benchmark", "load_prompt"]

SCHEMA_FILE = "bench.schema.json"
"""The JSON Schema that `bench init` writes beside a benchmark file."""
_PRICE_IT = "Give it one under `prices`."


def load_benchmark(path: Path, *, inputs: bool = True) -> Benchmark:
    """Read and check a benchmark file, in any of its forms.

    Args:
        path: The file.
        inputs: Whether the tests, plugins and files that it names must be in order. Reading
            results does not need them.

    Raises:
        ConfigError: With file, line and key.
    """
    if path.name == "task.toml":
        raise ConfigError(f"{path} is a Harbor task. Name it under `tasks` in a benchmark file.")
    return _Loader(Document(path), inputs).load()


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
    document = Document(Path("--prompt"), content=yaml.safe_dump(content).encode())
    return _Loader(document, inputs=True).load()


class _Loader:
    def __init__(self, document: Document, inputs: bool) -> None:
        self._source = TaskFile(document, inputs)
        self._inputs = inputs
        self._file = self._source.file
        self._reader = self._source.reader
        self._document = self._reader.document
        self._prices = models.Prices(
            {name: models.own_price(**dict(each)) for name, each in self._file.prices.items()}
        )
        self._unsupported: list[str] = []

    def load(self) -> Benchmark:
        file = self._file
        tasks = self._source.tasks()
        if not file.workflows:
            example = "such as `workflows: {direct: {type: direct}}`"
            raise self._document.error(("workflows",), f"give at least one, {example}.")
        ids = [task.id for task in tasks]
        workflows = [self._workflow(name, each, ids) for name, each in file.workflows.items()]
        places = [("workflows", name) for name in file.workflows]
        for names in ([each.name for each in workflows], [each.key for each in workflows]):
            self._reader.require_distinct(zip(places, names, strict=True))
        judge = file.judge.model_copy(
            update={"model": self._reader.model(("judge",), file.judge.model)}
        )
        if self._prices.of(judge.model) is None:
            self._reader.warn(
                ("judge", "model"), f"no price is known for `{judge.model}`. {_PRICE_IT}"
            )
        developer = file.developer.model_copy()
        if developer.mode == "model":
            developer.model = self._reader.model(("developer",), developer.model)
        elif any(task.brief for task in tasks):
            text = "the rules read no brief. Use `developer.mode: model`, or `answers`."
            self._reader.warn(("developer", "mode"), text)
        secrets = [path for task in tasks for path in task.evaluation.secrets]
        hidden = list(dict.fromkeys([*self._source.paths, *secrets]))
        # Neither is part of a plugin around this file, whichever results folder is in use. The
        # results hold solutions.
        beside = [hidden[0].with_name(SCHEMA_FILE), hidden[0].with_name("results") / file.name]
        hidden += [path for path in beside if os.path.lexists(path)]
        for reader, keys, path in self._source.for_the_worker:
            if self._inputs and any(path.is_relative_to(secret) for secret in hidden):
                raise reader.error(keys, f"{path} is hidden from the Worker. Move it.")
        return Benchmark(
            name=file.name,
            tasks=tasks,
            workflows=workflows,
            developer=developer,
            judge=judge,
            sandbox=self._source.sandbox,
            prices=self._prices,
            min_difference=file.comparison.min_difference,
            hidden=hidden,
            warnings=list(dict.fromkeys(self._reader.warnings)),
            unsupported=list(dict.fromkeys(self._unsupported)),
            runs=file.runs,
        )

    def _workflow(self, name: str, section: schema.WorkflowSection, ids: list[str]) -> Workflow:
        keys = ("workflows", name)
        for i, task in enumerate(section.tasks or ()):
            if self._inputs and task not in ids:
                text = f"there is no task `{task}`. {nearest(task, ids)}"
                raise self._document.error((*keys, "tasks", i), text)
        own = section.model_dump(include=set(schema.Settings.model_fields), exclude_unset=True)
        settings = self._file.defaults.model_copy(update=own)

        def origin(setting: str) -> Keys:
            return keys if setting in own else ("defaults",)

        settings.model = self._reader.model(origin("model"), settings.model)
        used = [settings.model]
        if self._file.developer.mode == "model":
            used.append(models.resolve(self._file.developer.model))
        for model in (each for each in used if self._prices.of(each) is None):
            text = f"no price is known for `{model}`, so"
            self._reader.warn(
                (*origin("model"), "model"), f"{text} the cost is unknown. {_PRICE_IT}"
            )
            if settings.max_budget_usd and "max_budget_usd" in settings.model_fields_set:
                at = (*origin("max_budget_usd"), "max_budget_usd")
                problem = f"{text} this limit cannot be held. {_PRICE_IT} Or use `max_tokens`."
                self._unsupported.append(self._document.locate(at, problem))
        return Workflow(
            name=check_name(name),
            type=section.type,
            version=section.version,
            settings=settings,
            phases=self._phases((*keys, "phases"), section),
            plugins=[self._plugin((*keys, "plugins", i), p) for i, p in enumerate(section.plugins)],
            setup=section.setup,
            files={
                to: self._source.input((*keys, "files", to), src)
                for to, src in section.files.items()
            },
            mcp_servers={
                server: config.model_dump(exclude_none=True)
                for server, config in section.mcp_servers.items()
            },
            tasks=frozenset(section.tasks) if section.tasks else None,
        )

    def _phases(self, keys: Keys, section: schema.WorkflowSection) -> list[Phase]:
        if section.type != "multi_command":
            if section.phases:
                text = f"`{section.type}` has its own phases. Use `type: multi_command` for yours."
                raise self._document.error(keys, text)
            return _preset(section.type)
        phases = [Phase(**phase.model_dump()) for phase in section.phases]
        if not phases:
            raise self._document.error(keys, "a `multi_command` workflow needs at least one phase.")
        self._reader.require_distinct(
            ((*keys, i, "name"), phase.name) for i, phase in enumerate(phases)
        )
        for i, phase in enumerate(phases):
            for name in re.findall(r"\{\{\s*(\w+)\s*\}\}", phase.prompt):
                if name not in PROMPT_PLACEHOLDERS:
                    text = f"`{name}` is no placeholder, and is sent as it stands."
                    self._reader.warn(
                        (*keys, i, "prompt"), f"{text} {nearest(name, PROMPT_PLACEHOLDERS)}"
                    )
        if not any(re.search(r"\{\s*(prompt|task)\s*\}", phase.prompt) for phase in phases):
            self._reader.warn(
                keys, "no phase uses {{prompt}}, so the Worker is never told the task."
            )
        return phases

    def _plugin(self, keys: Keys, plugin: Plugin) -> Plugin:
        if plugin.url:
            url = plugin.url if is_remote(plugin.url) else str(self._reader.path(keys, plugin.url))
            return plugin.model_copy(update={"url": url})
        folder = self._source.input(keys, plugin.path or "")
        try:
            if self._inputs:
                locate(folder, plugin.name)
        except ValueError as error:
            raise self._document.error(keys, str(error)) from error
        return plugin.model_copy(update={"path": str(folder)})


def _preset(workflow_type: str) -> list[Phase]:
    # Both presets implement with the same permissions, so that only the planning differs.
    implement = Phase(name="implementation", permission_mode="bypassPermissions", prompt="{task}")
    if workflow_type == "direct":
        return [implement]
    return [
        Phase(name="planning", permission_mode="plan", prompt="{task}"),
        structs.replace(implement, prompt=prompt("implement"), follows_approval=True),
    ]
