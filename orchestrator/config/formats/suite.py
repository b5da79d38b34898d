"""The suite format: a list of evaluations, each a task with its own way of running it."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Text, Texts
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.foreign import validate_foreign
from orchestrator.config.formats.translation import (
    ForeignFile,
    ForeignWorkflow,
    Translation,
    own_settings,
)
from orchestrator.config.schema import Repository

__all__ = ["SuiteFormat"]


class SuiteEvaluation(ForeignWorkflow):
    task: Text
    tags: Texts = Field(default_factory=list)
    enabled: bool = True
    repository_source: Repository | None = None


class SuiteFile(ForeignFile):
    evaluations: list[SuiteEvaluation] = Field(min_length=1)


class SuiteFormat:
    marker = "evaluations"
    schema = SuiteFile

    def matches(self, source: Source) -> bool:
        return source.has_key(self.marker)

    def read(self, source: Source) -> Document:
        """Make each enabled evaluation a task, and give it a workflow."""
        reader = source.reader
        file = validate_foreign(reader, SuiteFile)
        evaluations = {("evaluations", i): each for i, each in enumerate(file.evaluations)}
        reader.require_distinct(((*keys, "id"), each.id) for keys, each in evaluations.items())
        result = Translation(reader, file)
        result.data["tasks"] = []
        for keys, evaluation in evaluations.items():
            if evaluation.enabled:
                _add_task(result, evaluation, keys)
                _workflow_for(result, evaluation, keys)["tasks"].append(evaluation.id)
        if not result.data["tasks"]:
            raise reader.error(("evaluations",), "every evaluation has `enabled: false`.")
        return result.document()


def _add_task(result: Translation, evaluation: SuiteEvaluation, keys: Keys) -> None:
    at = ("tasks", len(result.data["tasks"]))
    result.origins |= {at: keys, (*at, "repository"): (*keys, "repository_source")}
    repository = evaluation.repository_source
    result.data["tasks"].append(
        {
            "id": evaluation.id,
            "prompt": evaluation.task,
            "tags": evaluation.tags,
            "repository": repository and repository.model_dump(),
        }
    )


def _workflow_for(result: Translation, evaluation: SuiteEvaluation, keys: Keys) -> dict[str, Any]:
    """Return an evaluation's workflow. Evaluations that use an unchanged preset share one."""
    is_preset = not (evaluation.phases or own_settings(evaluation))
    name = (evaluation.workflow_type or "direct") if is_preset else evaluation.id
    workflow: dict[str, Any] | None = result.data["workflows"].get(name)
    if workflow is None:
        workflow = result.add_workflow(name, evaluation, keys)
        workflow["tasks"] = []
        return workflow
    existing_is_preset = workflow.keys() == {"type", "version", "tasks"}
    if not (is_preset and existing_is_preset):
        raise result.reader.error((*keys, "id"), f"`{name}` would name two workflows. Rename one.")
    return workflow
