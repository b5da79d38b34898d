"""The format of a script, the file that holds the scripted model's replies."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)

from orchestrator.config.document import Document, Section
from orchestrator.config.fields import Regex

__all__ = ["Rule", "Script", "Step", "ToolCall", "When", "load_script"]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_Names = Annotated[list[str], BeforeValidator(_as_list)]


class _ScriptSection(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class When(_ScriptSection):
    """Selects the requests that a rule answers. A field that is None matches every request."""

    agent: Literal["worker", "subagent", "developer", "judge", "rubric"] = "worker"
    workflow: _Names | None = None
    task: _Names | None = None
    phase: _Names | None = None
    run: Annotated[list[PositiveInt], BeforeValidator(_as_list)] | None = None
    prompt: Regex | None = None
    request: Regex | None = None


class ToolCall(_ScriptSection):
    name: str
    input: dict[str, Any] = Field(default_factory=dict)


class StepUsage(_ScriptSection):
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cache_read_input_tokens: NonNegativeInt = 0
    cache_creation_input_tokens: NonNegativeInt = 0


class Step(_ScriptSection):
    """One reply. Its tool calls are sent in the order of these fields."""

    text: str | None = None
    write: dict[str, str] = Field(default_factory=dict)
    write_from: dict[str, str] = Field(default_factory=dict)
    bash: str | None = None
    tools: list[ToolCall] = Field(default_factory=list)
    score: int | None = None
    answer: dict[str, Any] | None = None
    status: int | None = Field(default=None, ge=400, le=599)
    delay_seconds: NonNegativeFloat = 0
    usage: StepUsage | None = None


class Rule(_ScriptSection):
    when: When = Field(default_factory=When)
    replies: list[Step] = Field(min_length=1)
    loop: bool = False


class Script(_ScriptSection):
    rules: list[Rule] = Field(min_length=1)


def load_script(path: Path) -> Script:
    """Read a script, together with the files that its `write_from` keys name."""
    document = Document(path, typed=True)
    script = document.validate(Script)
    for r, rule in enumerate(script.rules):
        for s, step in enumerate(rule.replies):
            for target, source in step.write_from.items():
                try:
                    step.write[target] = (path.parent / source).read_text(encoding="utf-8-sig")
                except (OSError, ValueError) as error:
                    keys = ("rules", r, "replies", s, "write_from", target)
                    raise document.error(keys, f"cannot read `{source}`: {error}.") from error
    return script
