"""From a benchmark file to a `Benchmark`, with every check that needs no model and no clone."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from orchestrator.config import models, schema
from orchestrator.config.benchmark import Benchmark, Criterion, HiddenTests, Task, Workflow
from orchestrator.config.document import Document, Keys, nearest
from orchestrator.config.hidden_tests import read_hidden_tests, stand_in
from orchestrator.templates import prompt
from sandbox.contract import PROMPT_PLACEHOLDERS, Phase

__all__ = ["is_remote", "load_benchmark"]

_PLUGIN_PARTS = (".claude-plugin/plugin.json", "commands", "skills", "agents", "hooks", ".mcp.json")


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


def is_remote(location: str) -> bool:
    """Tell a URL, or git's `host:path` form, from a local path."""
    return bool(re.match(r"[^/\\]{2,}:", location))


class _Loader:
    def __init__(self, document: Document, inputs: bool) -> None:
        self._document = document
        self._inputs = inputs
        self._file = document.validate(schema.BenchmarkFile)
        self._warnings: list[str] = []
        self._unsupported: list[str] = []
        self._for_the_worker: list[tuple[Keys, Path]] = []

    def load(self) -> Benchmark:
        file = self._file
        tasks = self._tasks()
        workflows = [self._workflow(name, section) for name, section in file.workflows.items()]
        self._require_distinct((("workflows", each.name), each.key) for each in workflows)
        judge = file.judge.model_copy(update={"model": self._model(("judge",), file.judge.model)})
        if models.price_of(judge.model) is None:
            self._warn(("judge", "model"), f"`{judge.model}` is not a model that bench knows.")
        if file.developer.mode == "model":
            text = "this version has no model-driven Developer, so the rules answer."
            self._warn(("developer", "mode"), text)
        if file.sandbox.image:
            self._lack(("sandbox", "image"), "an image of your own", "Use `sandbox.setup`.")
        if isinstance(file.sandbox.network, list):
            self._lack(("sandbox", "network"), "a list of hosts", "Use `none` or `full`.")
        tests = [each.tests.path for task in tasks for each in task.criteria if each.tests]
        hidden = [self._document.path.resolve(), *tests]
        for keys, path in self._for_the_worker:
            if self._inputs and any(path.is_relative_to(secret) for secret in hidden):
                raise self._document.error(keys, f"{path} is hidden from the Worker. Move it.")
        return Benchmark(
            name=file.name,
            tasks=tasks,
            workflows=workflows,
            developer=file.developer.model_copy(update={"mode": "rules"}),
            judge=judge,
            sandbox=file.sandbox,
            hidden=hidden,
            warnings=list(dict.fromkeys(self._warnings)),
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
        self._require_distinct((("tasks", i, "id"), task.id) for i, task in enumerate(file.tasks))
        return [self._task(("tasks", i), section) for i, section in enumerate(file.tasks)]

    def _task(self, keys: Keys, section: schema.TaskSection) -> Task:
        def inherit(name: str) -> tuple[Keys, schema.TaskSection | schema.BenchmarkFile]:
            own = name in section.model_fields_set
            return ((*keys, name), section) if own else ((name,), self._file)

        at, owner = inherit("brief")
        if brief := owner.brief:
            self._warn(at, "the rules do not read a brief. Put what they need under `answers`.")
        at, owner = inherit("repository")
        repository = owner.repository
        if repository and not is_remote(repository.url):
            folder = self._input((*at, "url"), repository.url)
            repository = repository.model_copy(update={"url": str(folder)})
        at, owner = inherit("evaluation")
        criteria = self._criteria((*at, "criteria"), owner.evaluation or schema.EvaluationSection())
        for i, criterion in enumerate(criteria):
            if (
                self._inputs
                and criterion.tests
                and (own := stand_in(criterion.tests, section.prompt))
            ):
                text = f"{own} would be tested in place of the Worker's. Move it elsewhere."
                raise self._document.error((*at, "criteria", i, "tests"), text)
        return Task(section.id, section.prompt, repository, brief, criteria, section.tags)

    def _criteria(self, keys: Keys, evaluation: schema.EvaluationSection) -> list[Criterion]:
        sections = evaluation.criteria
        self._require_distinct(((*keys, i, "name"), each.name) for i, each in enumerate(sections))
        total = sum(section.weight for section in sections)
        if sections and not total:
            raise self._document.error(keys, "at least one weight must be above 0.")
        return [
            Criterion(
                **section.model_dump(exclude={"weight", "tests"}),
                weight=section.weight / total,
                tests=self._tests((*keys, i, "tests"), section.tests) if section.tests else None,
            )
            for i, section in enumerate(sections)
        ]

    def _tests(self, keys: Keys, location: str) -> HiddenTests:
        path = self._path(keys, location)
        try:
            return read_hidden_tests(path) if self._inputs else HiddenTests(path, {})
        except (OSError, ValueError) as error:
            raise self._document.error(keys, str(error)) from error

    def _workflow(self, name: str, section: schema.WorkflowSection) -> Workflow:
        keys = ("workflows", name)
        own = section.model_dump(include=set(schema.Settings.model_fields), exclude_unset=True)
        settings = self._file.defaults.model_copy(update=own)

        def origin(setting: str) -> Keys:
            return keys if setting in own else ("defaults",)

        settings.model = self._model(origin("model"), settings.model)
        if models.price_of(settings.model) is None:
            text = f"no price is known for `{settings.model}`, so its cost is unknown"
            self._warn((*origin("model"), "model"), f"{text} and no cost limit holds.")
            if settings.max_budget_usd and "max_budget_usd" in settings.model_fields_set:
                at = (*origin("max_budget_usd"), "max_budget_usd")
                self._lack(at, f"a cost limit for `{settings.model}`", "Use `max_tokens`.")
        if settings.execution_mode == "cli":
            self._lack((*origin("execution_mode"), "execution_mode"), "`cli`", "Use `sdk`.")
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
        self._require_distinct(((*keys, i, "name"), phase.name) for i, phase in enumerate(phases))
        for i, phase in enumerate(phases):
            for name in re.findall(r"\{\{\s*(\w+)\s*\}\}", phase.prompt):
                if name not in PROMPT_PLACEHOLDERS:
                    text = f"`{name}` is no placeholder, and is sent as it stands."
                    self._warn((*keys, i, "prompt"), f"{text} {nearest(name, PROMPT_PLACEHOLDERS)}")
        if not any(re.search(r"\{\s*(prompt|task)\s*\}", phase.prompt) for phase in phases):
            self._warn(keys, "no phase uses {{prompt}}, so the Worker is never told the task.")
        return phases

    def _plugin(self, keys: Keys, location: str) -> Path:
        if is_remote(location):
            self._lack(keys, "a plugin from a URL", "Clone it and name the folder.")
            return Path(location)
        folder = self._input(keys, location)
        if self._inputs and not any((folder / part).exists() for part in _PLUGIN_PARTS):
            text = f"{folder} is not a plugin: it has none of {', '.join(_PLUGIN_PARTS)}."
            raise self._document.error(keys, text)
        manifest = folder / _PLUGIN_PARTS[0]
        try:
            if self._inputs and manifest.exists():
                json.loads(manifest.read_bytes())
        except ValueError as error:
            raise self._document.error(keys, f"{manifest} is not JSON: {error}.") from error
        return folder

    def _model(self, section: Keys, name: str) -> str:
        model = models.resolve(name)
        if day := models.retirement(model):
            tense = "was" if day <= date.today() else "will be"
            text = f"`{name}` {tense} retired on {day}. Use `sonnet`, `opus` or a current id."
            self._warn((*section, "model"), text)
        elif not model.startswith("claude-"):
            text = f"`{name}` is no alias or Claude id. {nearest(name, models.ALIASES)}"
            self._warn((*section, "model"), text)
        return model

    def _input(self, keys: Keys, location: str) -> Path:
        self._for_the_worker.append((keys, path := self._path(keys, location)))
        return path

    def _path(self, keys: Keys, location: str) -> Path:
        path = (self._document.path.parent / Path(location).expanduser()).resolve()
        if self._inputs and not path.exists():
            close = difflib.get_close_matches(path.name, [p.name for p in path.parent.glob("*")], 1)
            hint = nearest(path.name, close) if close else "Paths are relative to this file."
            raise self._document.error(keys, f"{path} does not exist. {hint}")
        return path

    def _require_distinct(self, names: Iterable[tuple[Keys, str]]) -> None:
        seen = set()
        for keys, name in names:
            if name.lower() in seen:
                raise self._document.error(keys, f"`{name}` is used twice. Rename one.")
            seen.add(name.lower())

    def _warn(self, keys: Keys, text: str) -> None:
        self._warnings.append(self._document.locate(keys, text))

    def _lack(self, keys: Keys, what: str, instead: str) -> None:
        text = f"this version cannot run with {what}. {instead}"
        self._unsupported.append(self._document.locate(keys, text))


def _preset(workflow_type: str) -> list[Phase]:
    # Both presets implement with the same permissions, so that only the planning differs.
    implement = Phase(name="implementation", permission_mode="bypassPermissions", prompt="{task}")
    if workflow_type == "direct":
        return [implement]
    return [
        Phase(name="planning", permission_mode="plan", prompt="{task}"),
        implement.model_copy(update={"prompt": prompt("implement"), "follows_approval": True}),
    ]
