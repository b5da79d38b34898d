"""The suite and experiment forms, each translated into a benchmark file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Name, Text, Texts
from orchestrator.config.formats.foreign import Foreign, read_foreign
from orchestrator.config.reader import Reader
from orchestrator.config.schema import Repository, Settings, WorkflowType
from sandbox.contract import PermissionMode

__all__ = ["ExperimentFile", "SuiteFile", "read_experiment", "read_suite"]

_PER_RUN = "It can be set for a whole run, beside `phases`."


class FormPhase(Foreign):
    IDLE: ClassVar = {"allowed_tools": _PER_RUN, "max_turns": _PER_RUN}

    name: Text
    permission_mode: PermissionMode = "acceptEdits"
    prompt: Text | None = None
    prompt_template: Text | None = None
    continue_session: bool = True


class FormDefaults(Settings, Foreign):
    IDLE: ClassVar = {"question_timeout_seconds": "", "context_window_size": ""}

    developer_qa_model: Text | None = None


class _Way(Settings, Foreign):
    """What becomes a workflow."""

    IDLE: ClassVar = {**FormDefaults.IDLE, "developer_qa_model": "Set it under `defaults`."}

    id: Name
    name: str = ""
    description: str = ""
    workflow_type: WorkflowType | None = None
    phases: list[FormPhase] = Field(default_factory=list)


class SuiteEvaluation(_Way):
    task: Text
    tags: Texts = Field(default_factory=list)
    enabled: bool = True
    repository_source: Repository | None = None


class _FormFile(Foreign):
    name: Name
    description: str = ""
    version: Name = "1.0.0"
    defaults: FormDefaults = Field(default_factory=FormDefaults)


class SuiteFile(_FormFile):
    evaluations: list[SuiteEvaluation] = Field(min_length=1)


class ExperimentTask(Foreign):
    prompt: Text
    tags: Texts = Field(default_factory=list)
    repository_source: Repository | None = None


class ExperimentSettings(Foreign):
    IDLE: ClassVar = {
        "position_bias_mitigation": "The judge scores each run by itself.",
        "confidence_level": "Intervals are at 95%.",
        "output_html": "`bench report` writes a page.",
        "output_json": "Use --json.",
    }

    runs_per_config: PositiveInt | None = None
    judge_model: Text | None = None


class Dimension(Foreign):
    id: Text
    name: Text | None = None
    weight: NonNegativeFloat = 1.0
    description: Text | None = None


class ExperimentConfig(_Way):
    pass


class ExperimentFile(_FormFile):
    task: ExperimentTask
    settings: ExperimentSettings = Field(default_factory=ExperimentSettings)
    judge_dimensions: list[Dimension] = Field(default_factory=list)
    configs: list[ExperimentConfig] = Field(min_length=1)


def read_suite(reader: Reader) -> Document:
    """Make each evaluation a task, with a workflow of its own unless it uses a plain preset."""
    file = read_foreign(reader, SuiteFile)
    reader.require_distinct(
        (("evaluations", i, "id"), e.id) for i, e in enumerate(file.evaluations)
    )
    result = _Translation(reader, file)
    tasks = result.data["tasks"] = []
    workflows = result.data["workflows"]
    for i, each in enumerate(file.evaluations):
        if not each.enabled:
            continue
        keys, at = ("evaluations", i), ("tasks", len(tasks))
        repository = each.repository_source
        tasks.append({"id": each.id, "prompt": each.task, "tags": each.tags})
        tasks[-1]["repository"] = repository and repository.model_dump()
        result.origins |= {at: keys, (*at, "repository"): (*keys, "repository_source")}
        is_preset = not (each.phases or _settings(each))
        name = (each.workflow_type or "direct") if is_preset else each.id
        if name not in workflows:
            result.add_workflow(name, each, keys)["tasks"] = []
        elif not is_preset or workflows[name].keys() != {"type", "version", "tasks"}:
            raise reader.error((*keys, "id"), f"`{name}` would name two workflows. Rename one.")
        workflows[name]["tasks"].append(each.id)
    if not tasks:
        raise reader.error(("evaluations",), "every evaluation has `enabled: false`.")
    return result.document()


def read_experiment(reader: Reader) -> Document:
    """Make each config a workflow, and each dimension a judged criterion."""
    file = read_foreign(reader, ExperimentFile)
    reader.require_distinct((("configs", i, "id"), each.id) for i, each in enumerate(file.configs))
    result = _Translation(reader, file)
    for i, config in enumerate(file.configs):
        result.add_workflow(config.id, config, ("configs", i))
    criteria = []
    for i, each in enumerate(file.judge_dimensions):
        text = ": ".join(filter(None, [each.name, each.description])) or each.id
        criteria.append({"name": each.id, "weight": each.weight, "description": text})
        result.origins["evaluation", "criteria", i, "name"] = ("judge_dimensions", i, "id")
    if not criteria:
        reader.warn((), "there are no `judge_dimensions`, so runs have metrics and no score.")
    repository = file.task.repository_source
    result.data |= {
        "tasks": [{"id": file.name, "prompt": file.task.prompt, "tags": file.task.tags}],
        "repository": repository and repository.model_dump(),
        "runs": file.settings.runs_per_config,
        "judge": {"model": file.settings.judge_model},
        "evaluation": {"criteria": criteria},
    }
    result.origins |= {
        ("tasks", 0): ("task",),
        ("repository",): ("task", "repository_source"),
        ("judge", "model"): ("settings", "judge_model"),
        ("evaluation", "criteria"): ("judge_dimensions",),
    }
    return result.document()


@dataclass
class _Translation:
    reader: Reader
    file: _FormFile
    data: dict[str, Any] = field(default_factory=lambda: {"workflows": {}})
    origins: dict[Keys, Keys] = field(default_factory=dict)

    def add_workflow(self, name: str, way: _Way, keys: Keys) -> dict[str, Any]:
        at = ("workflows", name)
        self.origins[at] = keys
        kind = way.workflow_type or "direct"
        if way.phases and way.workflow_type not in (None, "multi_command"):
            text = "`workflow_type` has no effect beside `phases`, which are run as written."
            self.reader.warn((*keys, "workflow_type"), text)
        phases = []
        for i, phase in enumerate(way.phases):
            template = (*keys, "phases", i, "prompt_template")
            if phase.prompt and phase.prompt_template:
                self.reader.warn(template, "`prompt_template` has no effect beside `prompt`.")
            elif phase.prompt_template:
                self.origins[(*at, "phases", i, "prompt")] = template
            text = phase.prompt or phase.prompt_template or "{task}"
            phases.append(phase.model_dump(exclude={"prompt_template"}) | {"prompt": text})
        workflow = _settings(way) | {"version": self.file.version}
        workflow |= {"type": "multi_command", "phases": phases} if phases else {"type": kind}
        self.data["workflows"][name] = workflow
        return workflow

    def document(self) -> Document:
        file = self.file
        shared = {
            "name": file.name,
            "defaults": _settings(file.defaults),
            "developer": {"model": file.defaults.developer_qa_model},
        }
        self.origins["developer", "model"] = ("defaults", "developer_qa_model")
        return self.reader.document.translated(shared | self.data, self.origins)


def _settings(section: Settings) -> dict[str, Any]:
    return section.model_dump(include=set(Settings.model_fields), exclude_unset=True)
