"""Collects the tasks of a benchmark file: its own, and those of the sources that it names."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.config.benchmark import Task
from orchestrator.config.document import Keys
from orchestrator.config.evaluation import Evaluation, read_evaluation
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.kinds import read_source
from orchestrator.config.plugins import is_remote
from orchestrator.config.reader import Reader
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.schema import BenchmarkFile, Repository, TaskSection
from orchestrator.config.sources import source_location
from orchestrator.errors import ConfigError

__all__ = ["TaskFile"]

MAX_SOURCE_DEPTH = 8
MAX_SOURCES = 1000


class TaskFile:
    """A validated benchmark file, and the tasks that it defines or imports.

    Args:
        reader: The file, already translated if it was in a foreign format.
        parent: The file that names this one under `tasks`.
    """

    def __init__(self, reader: Reader, parent: TaskFile | None = None) -> None:
        path = reader.document.path.resolve()
        self.reader = reader
        self._import_chain: list[Path] = [*parent._import_chain, path] if parent else [path]
        # A file shares these two lists with all its sources.
        self.files_read: list[Path] = parent.files_read if parent else []
        self.worker_inputs: list[tuple[Reader, Keys, Path]] = parent.worker_inputs if parent else []
        self.files_read.append(path)
        self.file = reader.document.validate(BenchmarkFile)
        self.sandbox = self._resolve_sandbox(("sandbox",), self.file.sandbox)

    def tasks(self) -> list[Task]:
        file = self.file
        if file.prompt and file.tasks:
            raise self.reader.error(("tasks",), "give either one `prompt` or `tasks`, not both.")
        if file.prompt:
            return [self._own_task((), TaskSection(id=file.name, prompt=file.prompt))]
        if not file.tasks:
            raise self.reader.error(("prompt",), "give a `prompt`, or a list of `tasks`.")
        found: list[tuple[Keys, Task]] = []
        is_list = isinstance(self.reader.document.data["tasks"], list)
        for i, entry in enumerate(file.tasks):
            keys: Keys = ("tasks", i) if is_list else ("tasks",)
            if isinstance(entry, str):
                imported = self._import_tasks(keys, entry)
                found += [(keys, self._apply_defaults(task, entry)) for task in imported]
            else:
                found.append(((*keys, "id"), self._own_task(keys, entry)))
        self.reader.require_distinct((keys, task.id) for keys, task in found)
        return [task for _, task in found]

    def worker_input(self, keys: Keys, location: str) -> Path:
        """Resolve a path whose contents the Worker gets, and record it in `worker_inputs`."""
        path = self.reader.path(keys, location)
        self.worker_inputs.append((self.reader, keys, path))
        return path

    def _own_task(self, keys: Keys, section: TaskSection) -> Task:
        def defined_in(name: str) -> tuple[Keys, TaskSection | BenchmarkFile]:
            """Return where the task gets a key from: its own section, or the file's top level."""
            is_own = name in section.model_fields_set
            return ((*keys, name), section) if is_own else ((name,), self.file)

        prompt = section.prompt or ""  # For now: a commit's message is read later.
        _, owner = defined_in("brief")
        brief = owner.brief
        at, owner = defined_in("repository")
        repository = self._resolve_repository(at, owner.repository)
        at, owner = defined_in("evaluation")
        evaluation = read_evaluation(self.reader, at, owner.evaluation, prompt)
        if section.commit and not repository:
            raise self.reader.error((*keys, "commit"), "give the task or the file a `repository`.")
        if section.setup_ref and not section.commit:
            raise self.reader.error((*keys, "setup_ref"), "this goes with a `commit`.")
        if section.commit and evaluation.reference:
            text = f"the task `{section.id}` has a `commit`, which is its reference. Keep one."
            raise self.reader.error((*at, "reference"), text)
        sandbox = self.sandbox
        if section.sandbox:
            sandbox = sandbox.overlaid(self._resolve_sandbox((*keys, "sandbox"), section.sandbox))
        return Task(
            id=section.id,
            prompt=prompt,
            repository=repository,
            brief=brief,
            evaluation=evaluation,
            sandbox=sandbox,
            tags=section.tags,
            commit=section.commit,
            test_paths=section.test_paths,
            setup_ref=section.setup_ref,
            files={
                target: self._input_file((*keys, "files", target), location, evaluation)
                for target, location in section.files.items()
            },
            setup=section.setup,
            max_turns=section.max_turns,
            timeout_seconds=section.timeout_seconds,
            allowed_tools=section.allowed_tools,
            first_reply_only=section.first_reply_only,
            slash_command=section.slash_command,
            commit_setup=section.commit_setup,
        )

    def _input_file(self, keys: Keys, location: str, evaluation: Evaluation) -> Path:
        """Resolve one of a task's `files`, which may be taken from inside a `hidden` folder."""
        path = self.reader.path(keys, location)
        is_picked_out = any(folder in path.parents for folder in evaluation.hidden)
        return path if is_picked_out else self.worker_input(keys, location)

    def _import_tasks(self, keys: Keys, location: str) -> list[Task]:
        reader = self.reader
        if "\n" in location.strip() or is_remote(location):
            raise reader.error(keys, "give `{id, prompt}`, a local file of tasks or `bundled`.")
        folder = reader.document.path.parent.resolve() / Path(location).parent
        if "*" in location and (found := sorted(folder.glob(Path(location).name))):
            return [task for each in found for task in self._import_source(keys, str(each))]
        return self._import_source(keys, location)

    def _import_source(self, keys: Keys, location: str) -> list[Task]:
        reader = self.reader
        path = reader.path(keys, source_location(location))
        if not path.exists():  # Only stored results are being read, which needs no tasks.
            return []
        if path in self._import_chain:
            raise reader.error(keys, f"{path} takes its tasks from itself.")
        if len(self._import_chain) > MAX_SOURCE_DEPTH or len(self.files_read) > MAX_SOURCES:
            limits = f"over {MAX_SOURCES:,} sources, or sources over {MAX_SOURCE_DEPTH} deep."
            raise reader.error(keys, limits)
        try:
            source = Source(path, reader.inputs, self.sandbox, reader.warnings, is_imported=True)
            content = read_source(source)
        except ConfigError as error:
            if path.is_dir():  # A folder has no lines, so point at the line that names it.
                raise reader.error(keys, str(error)) from error
            raise
        if isinstance(content, list):
            return content
        inner = Reader(content, inputs=reader.inputs, warnings=reader.warnings)
        return TaskFile(inner, parent=self).tasks()

    def _apply_defaults(self, task: Task, source: str) -> Task:
        """Fill in what an imported task leaves out, from this file's top level."""
        file = self.file
        evaluation = self._merge_evaluation(task)
        overridden = self._overridden_keys(task)
        if evaluation is None:
            overridden.append(("evaluation",))
        for keys in overridden:
            self.reader.warn(keys, f"this has no effect on tasks of {source} that have their own.")
        return replace(
            task,
            repository=task.repository
            or self._resolve_repository(("repository",), file.repository),
            brief=task.brief or file.brief,
            evaluation=evaluation or task.evaluation,
            sandbox=self._merge_sandbox(task.sandbox),
        )

    def _overridden_keys(self, task: Task) -> list[Keys]:
        """Return the keys of this file for which an imported task has a value of its own."""
        set_in_both = self.sandbox.model_fields_set & task.sandbox.model_fields_set
        overridden: list[Keys] = [
            ("sandbox", key)
            for key in sorted(set_in_both - {"packages", "setup", "env"})
            if getattr(self.sandbox, key) != getattr(task.sandbox, key)
        ]
        if self.file.repository and task.repository:
            overridden.append(("repository",))
        if self.file.brief and task.brief:
            overridden.append(("brief",))
        return overridden

    def _merge_sandbox(self, imported: SandboxSettings) -> SandboxSettings:
        # These add up: the task needs its own set-up, and this file's workflows need theirs.
        added = {
            "packages": imported.packages + self.sandbox.packages,
            "setup": imported.setup + self.sandbox.setup,
            "env": self.sandbox.env | imported.env,
        }
        not_empty = {key: value for key, value in added.items() if value}
        return self.sandbox.overlaid(imported).model_copy(update=not_empty)

    def _merge_evaluation(self, task: Task) -> Evaluation | None:
        """Combine an imported task's evaluation with this file's. Return None if they conflict."""
        section, imported = self.file.evaluation, task.evaluation
        given = section.model_fields_set
        if not given:
            return imported
        # Where documents lie depends on the workflow, which a source cannot know. So this file
        # may always say that, as long as the task's score stays the same.
        weights = [each.weight for each in section.rubrics.values()]
        weights += [each.weight for each in imported.rubrics]
        only_locates_documents = given <= {"papers", "rubrics"} and not any(weights)
        if imported.criteria and not only_locates_documents:
            return None
        own = read_evaluation(self.reader, ("evaluation",), section, task.prompt)
        if not only_locates_documents:
            return replace(own, hidden=own.hidden + imported.hidden)
        rubrics = own.rubrics if "rubrics" in given else imported.rubrics
        return replace(imported, papers=imported.papers + own.papers, rubrics=rubrics)

    def _resolve_repository(self, keys: Keys, repository: Repository | None) -> Repository | None:
        if not repository or is_remote(repository.url):
            return repository
        folder = self.worker_input((*keys, "url"), repository.url)
        return repository.model_copy(update={"url": str(folder)})

    def _resolve_sandbox(self, keys: Keys, section: SandboxSettings) -> SandboxSettings:
        if not section.dockerfile:
            return section
        path = self.reader.path((*keys, "dockerfile"), section.dockerfile)
        dockerfile = path / "Dockerfile" if path.is_dir() else path
        return section.model_copy(update={"dockerfile": str(dockerfile)})
