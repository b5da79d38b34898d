"""A file's tasks: its own, and those of the sources that it names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.config.benchmark import Task
from orchestrator.config.document import Document, Keys, Section
from orchestrator.config.evaluation import Evaluation, read_evaluation
from orchestrator.config.formats import forms, manifest
from orchestrator.config.formats.harbor import read_harbor
from orchestrator.config.plugins import is_remote
from orchestrator.config.reader import Reader
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.schema import BenchmarkFile, Repository, TaskSection
from orchestrator.config.sources import source_location

__all__ = ["FORMS", "TaskFile"]

MAX_SOURCE_DEPTH = 8
MAX_SOURCES = 1000

FORMS: dict[str, tuple[type[Section], Callable[[Reader], Document]]] = {
    "test_cases": (manifest.ManifestFile, manifest.read_manifest),
    "evaluations": (forms.SuiteFile, forms.read_suite),
    "configs": (forms.ExperimentFile, forms.read_experiment),
}
"""The other forms, by the key that tells each."""


class TaskFile:
    """A file of any form, validated as a benchmark file.

    Args:
        document: The file as it is written.
        inputs: Whether the files that it names must be in order.
        named_by: The file that takes its tasks from this one.
    """

    def __init__(self, document: Document, inputs: bool, named_by: TaskFile | None = None) -> None:
        self.reader = Reader(document, inputs=inputs)
        self._chain: list[Path] = [*(named_by._chain if named_by else ()), document.path.resolve()]
        self.paths: list[Path] = named_by.paths if named_by else []
        """Every file and folder that tasks were read from."""
        self.for_the_worker: list[tuple[Reader, Keys, Path]] = []
        self.paths.append(document.path.resolve())
        if named_by:
            self.reader.warnings = named_by.reader.warnings
            self.for_the_worker = named_by.for_the_worker
        self.reader.warnings += document.warnings
        keys = document.data if isinstance(document.data, dict) else {}
        # `evaluations` beside `workflows` is a slip for `evaluation`, not another form.
        if "workflows" not in keys and (form := next((k for k in FORMS if k in keys), None)):
            self.reader.document = FORMS[form][1](self.reader)
        self.file = self.reader.document.validate(BenchmarkFile)
        self.sandbox = self._sandbox(("sandbox",), self.file.sandbox)

    def tasks(self) -> list[Task]:
        file = self.file
        if file.prompt and file.tasks:
            raise self.reader.error(("tasks",), "give either one `prompt` or `tasks`, not both.")
        if file.prompt:
            return [self._task((), TaskSection(id=file.name, prompt=file.prompt))]
        if not file.tasks:
            raise self.reader.error(("prompt",), "give a `prompt`, or a list of `tasks`.")
        found: list[tuple[Keys, Task]] = []
        listed = isinstance(self.reader.document.data["tasks"], list)
        for i, entry in enumerate(file.tasks):
            keys: Keys = ("tasks", i) if listed else ("tasks",)
            if isinstance(entry, str):
                found += [(keys, self._adopt(task, entry)) for task in self._source(keys, entry)]
            else:
                found.append(((*keys, "id"), self._task(keys, entry)))
        self.reader.require_distinct((keys, task.id) for keys, task in found)
        return [task for _, task in found]

    def input(self, keys: Keys, location: str) -> Path:
        """Resolve a path whose contents the Worker gets."""
        self.for_the_worker.append((self.reader, keys, path := self.reader.path(keys, location)))
        return path

    def _source(self, keys: Keys, location: str) -> list[Task]:
        """Read the tasks of a source. Each kind of source is one branch here."""
        if "\n" in location.strip() or is_remote(location):
            raise self.reader.error(
                keys, "give `{id, prompt}`, a local file of tasks or `bundled`."
            )
        path = self.reader.path(keys, source_location(location))
        if not path.exists():  # Stored results can be read without it.
            return []
        if path in self._chain:
            raise self.reader.error(keys, f"{path} takes its tasks from itself.")
        if len(self._chain) > MAX_SOURCE_DEPTH or len(self.paths) > MAX_SOURCES:
            limits = f"over {MAX_SOURCES:,} sources, or sources over {MAX_SOURCE_DEPTH} deep."
            raise self.reader.error(keys, limits)
        if path.is_dir() or path.name == "task.toml":
            folder = path if path.is_dir() else path.parent
            return read_harbor(self.reader, keys, folder, self.sandbox)
        return TaskFile(Document(path), self.reader.inputs, self).tasks()

    def _adopt(self, task: Task, source: str) -> Task:
        """Fill in what a source's task leaves out from this file's top level."""
        file, ours, theirs = self.file, self.sandbox, task.sandbox
        overridden: list[Keys] = [
            ("sandbox", key)
            for key in sorted(ours.model_fields_set & theirs.model_fields_set - {"setup", "env"})
            if getattr(ours, key) != getattr(theirs, key)
        ]
        overridden += [("repository",)] if file.repository and task.repository else []
        overridden += [("brief",)] if file.brief and task.brief else []
        evaluation = self._evaluation(task)
        overridden += [] if evaluation else [("evaluation",)]
        for keys in overridden:
            self.reader.warn(keys, f"this has no effect on tasks of {source} that have their own.")
        # A task needs its own set-up, and this file's workflows may need theirs.
        both = {"setup": theirs.setup + ours.setup, "env": ours.env | theirs.env}
        return replace(
            task,
            repository=task.repository or self._repository(("repository",), file.repository),
            brief=task.brief or file.brief,
            evaluation=evaluation or task.evaluation,
            sandbox=ours.overlaid(theirs).model_copy(update={k: v for k, v in both.items() if v}),
        )

    def _evaluation(self, task: Task) -> Evaluation | None:
        """Return a source's evaluation with this file's in it, or None if they do not mix."""
        section, theirs = self.file.evaluation, task.evaluation
        given = section.model_fields_set
        # Where documents lie depends on the workflow, which the source cannot know.
        weights = [r.weight for r in section.rubrics.values()] + [r.weight for r in theirs.rubrics]
        about_documents = given <= {"papers", "rubrics"} and not any(weights)
        if not given or (theirs.criteria and not about_documents):
            return None if given else theirs
        ours = read_evaluation(self.reader, ("evaluation",), section, task.prompt)
        if not about_documents:
            return ours
        rubrics = ours.rubrics if "rubrics" in given else theirs.rubrics
        return replace(theirs, papers=theirs.papers + ours.papers, rubrics=rubrics)

    def _task(self, keys: Keys, section: TaskSection) -> Task:
        def inherit(name: str) -> tuple[Keys, TaskSection | BenchmarkFile]:
            own = name in section.model_fields_set
            return ((*keys, name), section) if own else ((name,), self.file)

        brief = inherit("brief")[1].brief
        at, owner = inherit("repository")
        repository = self._repository(at, owner.repository)
        at, owner = inherit("evaluation")
        evaluation = read_evaluation(self.reader, at, owner.evaluation, section.prompt)
        sandbox = self.sandbox
        if section.sandbox:
            sandbox = sandbox.overlaid(self._sandbox((*keys, "sandbox"), section.sandbox))
        return Task(
            section.id, section.prompt, repository, brief, evaluation, sandbox, section.tags
        )

    def _repository(self, keys: Keys, repository: Repository | None) -> Repository | None:
        if not repository or is_remote(repository.url):
            return repository
        folder = self.input((*keys, "url"), repository.url)
        return repository.model_copy(update={"url": str(folder)})

    def _sandbox(self, keys: Keys, section: SandboxSettings) -> SandboxSettings:
        if not section.dockerfile:
            return section
        path = self.reader.path((*keys, "dockerfile"), section.dockerfile)
        return section.model_copy(
            update={"dockerfile": str(path / "Dockerfile" if path.is_dir() else path)}
        )
