"""Translates the graders of a `claude plugin eval` case into criteria."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from orchestrator.config.behaviour import ANSWER, NEW_FILES, TRANSCRIPT
from orchestrator.config.document import Section
from orchestrator.config.fields import Text
from orchestrator.config.formats.js_patterns import python_pattern

__all__ = ["Grader", "as_criterion"]

_PLACES = {"last_message": ANSWER, "trace": TRANSCRIPT, "files": NEW_FILES}
_KEYS_BY_TYPE = {
    "regex": ("pattern", "flags", "target", "match"),
    "tool_used": ("tool", "input_match", "min", "max"),
    "tool_order": ("before", "after"),
    "file_exists": ("path", "exists"),
    "llm": ("criteria", "focus"),
    "baseline": ("baseline_file", "criteria"),
}


class Grader(Section):
    name: Text
    type: Literal["regex", "tool_used", "tool_order", "file_exists", "llm", "baseline"]
    weight: PositiveFloat = 1
    arm: Literal["both", "with-only"] | None = None
    pattern: Text | None = None
    flags: str = ""
    target: str | dict[str, str] = "last_message"
    match: str = "contains"
    tool: Text | None = None
    input_match: Text | None = None
    min: NonNegativeInt | None = None
    max: NonNegativeInt | None = None
    before: str | dict[str, str] | None = None
    after: str | dict[str, str] | None = None
    path: Text | None = None
    exists: bool = True
    criteria: Text | None = None
    focus: str | dict[str, str] = "last_message"
    baseline_file: Text | None = None

    @model_validator(mode="after")
    def _only_keys_of_its_type(self) -> Self:
        own = _KEYS_BY_TYPE[self.type]
        if foreign := self.model_fields_set - {"name", "type", "weight", "arm", *own}:
            raise ValueError(
                f"`{min(foreign)}` is no key of `type: {self.type}`, which has {', '.join(own)}."
            )
        return self


def as_criterion(grader: Grader, own_names: Collection[str]) -> dict[str, Any]:
    """Return a grader's criterion, or raise `ValueError` with what cannot be honoured.

    Args:
        own_names: The names of the plugin and of its subagents.
    """
    try:
        return _criterion(grader, own_names)
    except ValueError as error:
        raise ValueError(f"the grader `{grader.name}`: {error}") from error


def _criterion(grader: Grader, own_names: Collection[str]) -> dict[str, Any]:
    calls = []
    keys: dict[str, Any]
    if grader.type == "regex":
        keys = {"matches": _matches(grader)}
    elif grader.type == "tool_used":
        calls = [_call({"tool": grader.tool, "input_match": grader.input_match})]
        keys = {"tool_used": calls[0] | {"min": grader.min, "max": grader.max}}
    elif grader.type == "tool_order":
        calls = [_call(grader.before), _call(grader.after)]
        keys = {"tool_order": calls}
    elif grader.type == "file_exists":
        path = grader.path and "/" + grader.path.removeprefix("./").lstrip("/")
        keys = {"file_exists": {"path": path, "exists": grader.exists}}
    elif grader.type == "llm":
        keys = _judged(grader)
    else:
        raise ValueError("bench does not support a grader of `type: baseline`.")
    both_can_meet = grader.arm == "both" and grader.max == 0
    needs_plugin = any(_needs_plugin(call, own_names) for call in calls) and not both_can_meet
    is_observation = grader.arm == "with-only" or needs_plugin
    return {"name": grader.name, "weight": 0 if is_observation else grader.weight, **keys}


def _needs_plugin(call: dict[str, Any], own_names: Collection[str]) -> bool:
    """Tell whether a call uses or reads a skill, or a subagent or server of the plugin."""
    tool = call["tool"] or ""
    if tool in ("Agent", "Task"):
        return any(name in (call["input"] or "") for name in own_names)
    return tool == "Skill" or tool.startswith("mcp__") or "SKILL" in (call["input"] or "")


def _call(given: str | dict[str, Any] | None) -> dict[str, Any]:
    call = given if isinstance(given, dict) else {"tool": given}
    if unknown := call.keys() - {"tool", "input_match"}:
        raise ValueError(f"a call has `tool` and `input_match`, and no `{min(unknown)}`.")
    pattern = call.get("input_match")
    return {"tool": call.get("tool"), "input": pattern and python_pattern(pattern)}


def _matches(grader: Grader) -> dict[str, Any]:
    bounds = {"contains": {}, "not_contains": {"max": 0}}.get(grader.match)
    if count := re.fullmatch(r"count:\s*(\d+)", grader.match):
        bounds = {"min": int(count[1]), "max": int(count[1])}
    if bounds is None:
        raise ValueError("`match` must be contains, not_contains or count:N.")
    if grader.target == "trace" and re.search(r'"\w+\\?"(\\s\*)?:', grader.pattern or ""):
        raise ValueError(
            "bench does not support a pattern for the JSON of a `trace`. Use `tool_used`."
        )
    pattern = grader.pattern and python_pattern(grader.pattern, grader.flags)
    return {"pattern": pattern, "in": _place(grader.target), **bounds}


def _judged(grader: Grader) -> dict[str, Any]:
    if not grader.criteria:
        raise ValueError("an `llm` grader needs `criteria`.")
    return {"description": grader.criteria, "reads": _place(grader.focus), "pass_fail": True}


def _place(target: str | dict[str, str]) -> str:
    match target:
        case {"source": "file", "path": str(path)}:
            return f"./{path}"
        case str() if target in _PLACES:
            return _PLACES[target]
    raise ValueError(f"bench does not support `{target}` as a `target` or `focus`.")
