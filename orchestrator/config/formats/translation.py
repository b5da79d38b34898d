"""The keys and the translation steps that the suite and experiment formats share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import Field

from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Name, Text
from orchestrator.config.formats.foreign import ForeignSection
from orchestrator.config.reader import Reader
from orchestrator.config.schema import Settings, WorkflowType
from sandbox.contract import PermissionMode

__all__ = ["ForeignFile", "ForeignWorkflow", "Translation", "own_settings"]

_PER_RUN = "It can be set for a whole run, beside `phases`."


class ForeignPhase(ForeignSection):
    IGNORED_KEYS: ClassVar = {"allowed_tools": _PER_RUN, "max_turns": _PER_RUN}

    name: Text
    permission_mode: PermissionMode = "acceptEdits"
    prompt: Text | None = None
    prompt_template: Text | None = None
    continue_session: bool = True


class ForeignDefaults(Settings, ForeignSection):
    IGNORED_KEYS: ClassVar = {"question_timeout_seconds": "", "context_window_size": ""}

    developer_qa_model: Text | None = None


class ForeignWorkflow(Settings, ForeignSection):
    """A suite's evaluation or an experiment's config, which becomes a workflow."""

    IGNORED_KEYS: ClassVar = {
        **ForeignDefaults.IGNORED_KEYS,
        "developer_qa_model": "Set it under `defaults`.",
    }

    id: Name
    name: str = ""
    description: str = ""
    workflow_type: WorkflowType | None = None
    phases: list[ForeignPhase] = Field(default_factory=list)


class ForeignFile(ForeignSection):
    name: Name
    description: str = ""
    version: Name = "1.0.0"
    defaults: ForeignDefaults = Field(default_factory=ForeignDefaults)


@dataclass
class Translation:
    """A benchmark file that is being built from a suite or an experiment."""

    reader: Reader
    file: ForeignFile
    data: dict[str, Any] = field(default_factory=lambda: {"workflows": {}})
    origins: dict[Keys, Keys] = field(default_factory=dict)
    """For each part of `data`, the keys in the user's file that it comes from."""

    def add_workflow(self, name: str, section: ForeignWorkflow, keys: Keys) -> dict[str, Any]:
        """Add and return the workflow for the section at `keys`."""
        self.origins["workflows", name] = keys
        workflow = own_settings(section) | {"version": self.file.version}
        if section.phases:
            workflow |= {"type": "multi_command", "phases": self._phases(name, section, keys)}
        else:
            workflow["type"] = section.workflow_type or "direct"
        self.data["workflows"][name] = workflow
        return workflow

    def document(self) -> Document:
        shared = {
            "name": self.file.name,
            "defaults": own_settings(self.file.defaults),
            "developer": {"model": self.file.defaults.developer_qa_model},
        }
        self.origins["developer", "model"] = ("defaults", "developer_qa_model")
        return self.reader.document.translated(shared | self.data, self.origins)

    def _phases(self, workflow: str, section: ForeignWorkflow, keys: Keys) -> list[dict[str, Any]]:
        if section.workflow_type not in (None, "multi_command"):
            text = "`workflow_type` has no effect beside `phases`, which are run as written."
            self.reader.warn((*keys, "workflow_type"), text)
        phases = []
        for i, phase in enumerate(section.phases):
            template = (*keys, "phases", i, "prompt_template")
            if phase.prompt and phase.prompt_template:
                self.reader.warn(template, "`prompt_template` has no effect beside `prompt`.")
            elif phase.prompt_template:
                self.origins["workflows", workflow, "phases", i, "prompt"] = template
            prompt = phase.prompt or phase.prompt_template or "{task}"
            phases.append(phase.model_dump(exclude={"prompt_template"}) | {"prompt": prompt})
        return phases


def own_settings(section: Settings) -> dict[str, Any]:
    """Return the run settings that a section sets itself."""
    return section.model_dump(include=set(Settings.model_fields), exclude_unset=True)
