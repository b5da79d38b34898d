"""The benchmark file, key by key, as the user writes it."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from orchestrator.config.document import Section
from orchestrator.config.evaluation import EvaluationSection, JudgeSettings
from orchestrator.config.fields import (
    Globs,
    Name,
    Regex,
    Text,
    Texts,
    as_list,
    check_inside,
    check_name,
)
from orchestrator.config.plugins import Plugins
from orchestrator.config.releases import check_release
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.tools import Tools
from sandbox.contract import Effort, PermissionMode

__all__ = [
    "BenchmarkFile",
    "DeveloperSettings",
    "PhaseSection",
    "Repository",
    "Settings",
    "TaskSection",
    "WorkflowSection",
    "WorkflowType",
]

WorkflowType = Literal["direct", "plan_then_implement", "multi_command"]


def _read_project_folder(path: str) -> str:
    return "/".join(PurePosixPath(check_inside(path.replace("\\", "/"))).parts)


def _read_depth(depth: Any) -> Any:
    if depth != "full" and not re.fullmatch(r"[1-9]\d*", str(depth)):
        raise ValueError(f"`{depth}` is neither a number of commits from 1 up, nor `full`.")
    return depth


def _check_key(name: str) -> str:
    check_name(name)
    return name  # As it is written, or `a b` and `a-b` would silently become one key.


class Repository(Section):
    url: Text
    ref: Text | None = None
    depth: Annotated[PositiveInt | Literal["full"], BeforeValidator(_read_depth)] = 1
    path: Annotated[str, AfterValidator(_read_project_folder)] = ""
    """The project's folder in a monorepo. It is empty if the project is the whole repository."""
    submodules: bool = True
    lfs: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given


class Settings(Section):
    """The `defaults`, each of which a workflow may override."""

    model: Text = "sonnet"
    effort: Effort | None = None
    system_prompt: Text | None = None
    claude_code: Annotated[str, AfterValidator(check_release)] | None = None
    max_turns: PositiveInt | None = 2000
    max_budget_usd: PositiveFloat | None = 50.0
    max_tokens: PositiveInt | None = None
    timeout_seconds: PositiveFloat = 36000.0
    idle_timeout_seconds: PositiveFloat = 900.0
    max_repeats: Annotated[int, Field(ge=2)] | None = 8
    execution_mode: Literal["sdk", "cli"] = "sdk"
    allowed_tools: Tools | None = None
    allow_broken: Texts = Field(default_factory=list)


class Answer(Section):
    match: Regex
    reply: Text


class DeveloperSettings(Section):
    mode: Literal["model", "rules"] = "model"
    model: Text = "haiku"
    max_replies: NonNegativeInt = 20
    answers: list[Answer] = Field(default_factory=list)


class PriceSection(Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ComparisonSettings(Section):
    min_difference: float = Field(default=5, gt=0, le=100)


class TaskSection(Section):
    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["prompt"]}, {"required": ["commit"]}]}
    )

    id: Name
    commit: Text | None = None
    prompt: Text | None = Field(default=None, validate_default=True)
    setup_ref: Text | None = None
    test_paths: Globs = Field(default_factory=list)
    repository: Repository | None = None
    brief: Text | None = None
    evaluation: EvaluationSection | None = None
    sandbox: SandboxSettings | None = None
    tags: Texts = Field(default_factory=list)
    files: dict[Annotated[str, AfterValidator(check_inside)], Text] = Field(default_factory=dict)
    setup: Texts = Field(default_factory=list)
    max_turns: PositiveInt | None = None
    timeout_seconds: PositiveFloat | None = None
    allowed_tools: Tools | None = None
    first_reply_only: bool = False
    slash_command: bool = False
    commit_setup: bool = True

    @field_validator("prompt")
    @classmethod
    def _required_without_commit(cls, prompt: str | None, info: ValidationInfo) -> str | None:
        if prompt is None and not info.data.get("commit"):
            raise ValueError("this key is required.")
        return prompt


def _task_or_source(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Choose by shape, so that a task's problems are not also reported as those of a path."""
    return given if isinstance(given, str) and given.strip() else TaskSection.model_validate(given)


_Tasks = list[Annotated[TaskSection | Text, WrapValidator(_task_or_source)]]


class PhaseSection(Section):
    name: Text
    permission_mode: PermissionMode = "acceptEdits"
    prompt: Text
    continue_session: bool = True


class McpServer(Section):
    type: Literal["stdio", "http", "sse"] | None = None
    command: Text | None = None
    args: list[str] | None = None
    env: dict[str, str] | None = None
    url: Text | None = None
    headers: dict[str, str] | None = None

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server needs either a `command` or a `url`.")
        self.type = self.type or ("stdio" if self.command else "http")
        return self


class WorkflowSection(Settings):
    type: WorkflowType
    version: Name = "1.0.0"
    description: str = ""
    tasks: Annotated[list[Name], BeforeValidator(as_list)] | None = Field(None, min_length=1)
    phases: list[PhaseSection] = Field(default_factory=list)
    plugins: Plugins = Field(default_factory=list)
    skills: Plugins = Field(default_factory=list)
    task_skills: bool | None = None
    setup: Texts = Field(default_factory=list)
    files: dict[Annotated[str, AfterValidator(check_inside)], Text] = Field(default_factory=dict)
    without: Globs = Field(default_factory=list)
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)


class BenchmarkFile(Section):
    name: Name
    description: str = ""
    prompt: Text | None = None
    tasks: Annotated[_Tasks, BeforeValidator(as_list)] = Field(default_factory=list)
    runs: PositiveInt | None = None
    repository: Repository | None = None
    brief: Text | None = None
    defaults: Settings = Field(default_factory=Settings)
    matrix: dict[str, Any] = Field(default_factory=dict)
    developer: DeveloperSettings = Field(default_factory=DeveloperSettings)
    judge: JudgeSettings = Field(default_factory=JudgeSettings)
    comparison: ComparisonSettings = Field(default_factory=ComparisonSettings)
    prices: dict[Text, PriceSection] = Field(default_factory=dict)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    evaluation: EvaluationSection = Field(default_factory=EvaluationSection)
    workflows: dict[Annotated[str, AfterValidator(_check_key)], WorkflowSection] = Field(
        default_factory=dict
    )
