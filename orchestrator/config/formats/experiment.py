"""The experiment format: one task, run under several configs and rated by the judge."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from orchestrator.config.document import Document
from orchestrator.config.fields import Text, Texts
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.foreign import ForeignSection, validate_foreign
from orchestrator.config.formats.translation import ForeignFile, ForeignWorkflow, Translation
from orchestrator.config.schema import Repository

__all__ = ["ExperimentFormat"]


class ExperimentTask(ForeignSection):
    prompt: Text
    tags: Texts = Field(default_factory=list)
    repository_source: Repository | None = None


class ExperimentSettings(ForeignSection):
    IGNORED_KEYS: ClassVar = {
        "position_bias_mitigation": "The judge scores each run by itself.",
        "confidence_level": "Intervals are at 95%.",
        "output_html": "`bench report` writes a page.",
        "output_json": "Use --json.",
    }

    runs_per_config: PositiveInt | None = None
    judge_model: Text | None = None


class JudgeDimension(ForeignSection):
    id: Text
    name: Text | None = None
    weight: NonNegativeFloat = 1.0
    description: Text | None = None


class ExperimentConfig(ForeignWorkflow):
    pass


class ExperimentFile(ForeignFile):
    task: ExperimentTask
    settings: ExperimentSettings = Field(default_factory=ExperimentSettings)
    judge_dimensions: list[JudgeDimension] = Field(default_factory=list)
    configs: list[ExperimentConfig] = Field(min_length=1)


class ExperimentFormat:
    marker = "configs"
    schema = ExperimentFile

    def matches(self, source: Source) -> bool:
        return source.has_key(self.marker)

    def read(self, source: Source) -> Document:
        """Make each config a workflow, and each dimension a judged criterion."""
        reader = source.reader
        file = validate_foreign(reader, ExperimentFile)
        reader.require_distinct(
            (("configs", i, "id"), each.id) for i, each in enumerate(file.configs)
        )
        result = Translation(reader, file)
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
