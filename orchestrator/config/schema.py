"""The benchmark file, key by key, as the user writes it."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from orchestrator.config.document import Section, nearest
from sandbox.contract import PermissionMode

__all__ = [
    "BenchmarkFile",
    "CriterionSection",
    "DeveloperSettings",
    "EvaluationSection",
    "JudgeSettings",
    "Regex",
    "Repository",
    "SandboxSettings",
    "Settings",
    "TaskSection",
    "WorkflowSection",
    "check_name",
]

_TOOLS = (
    *("Agent", "AskUserQuestion", "Bash", "CronCreate", "CronDelete", "CronList", "Edit"),
    *("EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "Glob", "Grep"),
    *("ListAgents", "Monitor", "NotebookEdit", "Read", "ReportFindings", "ScheduleWakeup"),
    *("SendMessage", "Skill", "Task", "TaskStop", "TodoWrite", "ToolSearch", "WebFetch"),
    *("WebSearch", "Workflow", "Write"),
)
_RESERVED_VARIABLES = re.compile(r"ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)|HOME")


def check_name(name: str) -> str:
    """Require a name that can be part of a file name anywhere."""
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        example = re.sub(r"[^\w.+-]+", "-", name).strip("-.+")[:64] or "my-name"
        raise ValueError(
            f"`{name}` becomes part of a file name, so it may hold up to 64 letters, digits and"
            f" `._+-`, and no spaces or slashes. Try `{example}`."
        )
    return name


def _check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("this must not be empty.")
    if "\0" in text:
        raise ValueError("this must not hold a NUL character.")
    return text


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}.") from error
    return pattern


def _check_variable(name: str) -> str:
    if _RESERVED_VARIABLES.fullmatch(name):
        raise ValueError(f"bench sets {name} itself; the credential never enters a container.")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(f"`{name}` is not a variable name.")
    return name


def _check_memory(size: str) -> str:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mg])(?:i?b?)", size.lower())
    if not match or not float(match[1]):
        raise ValueError(f"`{size}` is not a size. Write it like `512m` or `4g`.")
    return match[1] + match[2]


def _check_inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"`{path}` must be a path inside the workspace.")
    return path


def _check_tool(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"`{name}` is not a tool's name. List whole tools, such as [Read, Bash].")
    if name not in _TOOLS and not name.startswith("mcp__"):
        raise ValueError(f"there is no tool `{name}`. {nearest(name, _TOOLS)}")
    return name


def _read_depth(depth: Any) -> Any:
    if depth != "full" and not re.fullmatch(r"[1-9]\d*", str(depth)):
        raise ValueError(f"`{depth}` is neither a number of commits from 1 up, nor `full`.")
    return depth


def _read_network(network: Any) -> Any:
    hosts = isinstance(network, list) and all(isinstance(host, str) for host in network)
    if not hosts and network not in ("none", "full"):
        raise ValueError(f"`{network}` is not `none`, `full` or a list of hosts.")
    return network or "none"


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(_check_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Regex = Annotated[str, AfterValidator(_check_regex)]


class Repository(Section):
    url: Text
    ref: Text | None = None
    depth: Annotated[PositiveInt | Literal["full"], BeforeValidator(_read_depth)] = 1

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given


class Settings(Section):
    """The `defaults`, each of which a workflow may override."""

    model: Text = "sonnet"
    max_turns: PositiveInt | None = 2000
    max_budget_usd: PositiveFloat | None = 50.0
    max_tokens: PositiveInt | None = None
    timeout_seconds: PositiveFloat = 36000.0
    execution_mode: Literal["sdk", "cli"] = "sdk"
    allowed_tools: list[Annotated[str, AfterValidator(_check_tool)]] | None = None


class Answer(Section):
    match: Regex
    reply: Text


class DeveloperSettings(Section):
    mode: Literal["model", "rules"] = "rules"
    model: Text = "haiku"
    max_replies: NonNegativeInt = 20
    answers: list[Answer] = Field(default_factory=list)


class JudgeSettings(Section):
    model: Text = "opus"
    samples: int = Field(default=1, ge=1, le=20)


class ComparisonSettings(Section):
    min_difference: float = Field(default=5, gt=0, le=100)


class SandboxSettings(Section):
    image: Text | None = None
    setup: Texts = Field(default_factory=list)
    network: Annotated[Literal["none", "full"] | list[str], BeforeValidator(_read_network)] = "none"
    cpus: float = Field(default=2, ge=0.01)
    memory: Annotated[str, AfterValidator(_check_memory)] = "4g"
    env: dict[Annotated[str, AfterValidator(_check_variable)], str] = Field(default_factory=dict)


class CriterionSection(Section):
    name: Text
    weight: NonNegativeFloat = 1.0
    description: Text | None = None
    tests: Text | None = None
    command: Text | None = None
    timeout_seconds: PositiveFloat = 600.0
    test_timeout_seconds: PositiveFloat = 60.0

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.tests and self.command:
            raise ValueError("a criterion has `tests` or a `command`, not both. Make it two.")
        if not (self.tests or self.command or self.description):
            raise ValueError("a criterion needs `tests`, a `command` or a `description` to judge.")
        return self


class EvaluationSection(Section):
    criteria: list[CriterionSection] = Field(default_factory=list)


class TaskSection(Section):
    id: Name
    prompt: Text
    repository: Repository | None = None
    brief: Text | None = None
    evaluation: EvaluationSection | None = None
    tags: Texts = Field(default_factory=list)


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
    type: Literal["direct", "plan_then_implement", "multi_command"]
    version: Name = "1.0.0"
    description: str = ""
    phases: list[PhaseSection] = Field(default_factory=list)
    plugins: Texts = Field(default_factory=list)
    setup: Texts = Field(default_factory=list)
    files: dict[Annotated[str, AfterValidator(_check_inside)], Text] = Field(default_factory=dict)
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)


class BenchmarkFile(Section):
    name: Name
    description: str = ""
    prompt: Text | None = None
    tasks: list[TaskSection] = Field(default_factory=list)
    repository: Repository | None = None
    brief: Text | None = None
    defaults: Settings = Field(default_factory=Settings)
    developer: DeveloperSettings = Field(default_factory=DeveloperSettings)
    judge: JudgeSettings = Field(default_factory=JudgeSettings)
    comparison: ComparisonSettings = Field(default_factory=ComparisonSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    evaluation: EvaluationSection = Field(default_factory=EvaluationSection)
    workflows: dict[Name, WorkflowSection] = Field(min_length=1)
