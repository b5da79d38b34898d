"""From a benchmark file to a `Benchmark`, with every check that needs no model and no clone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from orchestrator.bundles import digest
from orchestrator.config import models, schema
from orchestrator.config.benchmark import Benchmark, Task, Workflow
from orchestrator.config.document import Document, Keys, nearest
from orchestrator.config.evaluation import read_evaluation
from orchestrator.config.plugins import Plugin, is_remote, locate
from orchestrator.config.reader import Reader
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.templates import prompt
from sandbox.contract import PROMPT_PLACEHOLDERS, Phase

__all__ = ["load_benchmark", "load_prompt"]

_PRICE_IT = "Give it one under `prices`."


def load_benchmark(path: Path, *, inputs: bool = True) -> Benchmark:
    """Read and check a benchmark file.

    Args:
        path: The file.
        inputs: Whether the tests, plugins and files that it names must be in order. Reading
            results does not need them.

    Raises:
        ConfigError: With file, line and key.
    """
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
        self._document = document
        self._inputs = inputs
        self._file = document.validate(schema.BenchmarkFile)
        self._reader = Reader(document, inputs=inputs)
        self._prices = models.Prices(
            {name: models.own_price(**dict(each)) for name, each in self._file.prices.items()}
        )
        self._unsupported: list[str] = []
        self._for_the_worker: list[tuple[Keys, Path]] = []

    def load(self) -> Benchmark:
        file = self._file
        tasks = self._tasks()
        workflows = [self._workflow(name, section) for name, section in file.workflows.items()]
        self._reader.require_distinct((("workflows", each.name), each.key) for each in workflows)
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
        secrets = [path for task in tasks for path in task.evaluation.secrets]
        hidden = [self._document.path.resolve(), *secrets]
        for keys, path in self._for_the_worker:
            if self._inputs and any(path.is_relative_to(secret) for secret in hidden):
                raise self._document.error(keys, f"{path} is hidden from the Worker. Move it.")
        return Benchmark(
            name=file.name,
            tasks=tasks,
            workflows=workflows,
            developer=developer,
            judge=judge,
            sandbox=self._sandbox(("sandbox",), file.sandbox),
            prices=self._prices,
            min_difference=file.comparison.min_difference,
            hidden=hidden,
            warnings=list(dict.fromkeys(self._reader.warnings)),
            unsupported=list(dict.fromkeys(self._unsupported)),
        )

    def _tasks(self) -> list[Task]:
        file = self._file
        if file.prompt and file.tasks:
            raise self._document.error(("tasks",), "give either one `prompt` or `tasks`, not both.")
        if file.prompt:
            return [self._task((), schema.TaskSection(id=file.name, prompt=file.prompt))]
        if not file.tasks:
            raise self._document.error(("prompt",), "give a `prompt`, or a list of `tasks`.")
        self._reader.require_distinct(
            (("tasks", i, "id"), task.id) for i, task in enumerate(file.tasks)
        )
        return [self._task(("tasks", i), section) for i, section in enumerate(file.tasks)]

    def _task(self, keys: Keys, section: schema.TaskSection) -> Task:
        def inherit(name: str) -> tuple[Keys, schema.TaskSection | schema.BenchmarkFile]:
            own = name in section.model_fields_set
            return ((*keys, name), section) if own else ((name,), self._file)

        at, owner = inherit("brief")
        brief = owner.brief
        if brief and self._file.developer.mode == "rules":
            self._reader.warn(
                at, "the rules read no brief. Use `developer.mode: model`, or `answers`."
            )
        at, owner = inherit("repository")
        repository = owner.repository
        if repository and not is_remote(repository.url):
            folder = self._input((*at, "url"), repository.url)
            repository = repository.model_copy(update={"url": str(folder)})
        at, owner = inherit("evaluation")
        evaluation = read_evaluation(self._reader, at, owner.evaluation, section.prompt)
        sandbox = self._sandbox(("sandbox",), self._file.sandbox)
        if section.sandbox:
            sandbox = sandbox.overlaid(self._sandbox((*keys, "sandbox"), section.sandbox))
        return Task(
            section.id, section.prompt, repository, brief, evaluation, sandbox, section.tags
        )

    def _workflow(self, name: str, section: schema.WorkflowSection) -> Workflow:
        keys = ("workflows", name)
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
            name=name,
            type=section.type,
            version=section.version,
            settings=settings,
            phases=self._phases((*keys, "phases"), section),
            plugins=[self._plugin((*keys, "plugins", i), p) for i, p in enumerate(section.plugins)],
            setup=section.setup,
            files={to: self._input((*keys, "files", to), src) for to, src in section.files.items()},
            mcp_servers={
                server: config.model_dump(exclude_none=True)
                for server, config in section.mcp_servers.items()
            },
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
        folder = self._input(keys, plugin.path or "")
        try:
            if self._inputs:
                locate(folder, plugin.name)
        except ValueError as error:
            raise self._document.error(keys, str(error)) from error
        return plugin.model_copy(update={"path": str(folder)})

    def _sandbox(self, keys: Keys, section: SandboxSettings) -> SandboxSettings:
        if not section.dockerfile:
            return section
        path = self._reader.path((*keys, "dockerfile"), section.dockerfile)
        return section.model_copy(
            update={"dockerfile": str(path / "Dockerfile" if path.is_dir() else path)}
        )

    def _input(self, keys: Keys, location: str) -> Path:
        self._for_the_worker.append((keys, path := self._reader.path(keys, location)))
        return path


def _preset(workflow_type: str) -> list[Phase]:
    # Both presets implement with the same permissions, so that only the planning differs.
    implement = Phase(name="implementation", permission_mode="bypassPermissions", prompt="{task}")
    if workflow_type == "direct":
        return [implement]
    return [
        Phase(name="planning", permission_mode="plan", prompt="{task}"),
        implement.model_copy(update={"prompt": prompt("implement"), "follows_approval": True}),
    ]
