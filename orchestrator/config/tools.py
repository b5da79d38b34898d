"""The names of Claude Code's tools, as a file may give them."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from orchestrator.config.document import suggest
from orchestrator.config.fields import as_list

__all__ = ["Tool", "Tools"]

_TOOLS = (
    *("Agent", "AskUserQuestion", "Bash", "CronCreate", "CronDelete", "CronList", "Edit"),
    *("EnterPlanMode", "EnterWorktree", "ExitPlanMode", "ExitWorktree", "Glob", "Grep"),
    *("ListAgents", "Monitor", "NotebookEdit", "Read", "ReportFindings", "ScheduleWakeup"),
    *("SendMessage", "Skill", "Task", "TaskStop", "TodoWrite", "ToolSearch", "WebFetch"),
    *("WebSearch", "Workflow", "Write"),
)


def _check_tool(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"`{name}` is not a tool's name. List whole tools, such as [Read, Bash].")
    if name not in _TOOLS and not name.startswith("mcp__"):
        raise ValueError(f"there is no tool `{name}`. {suggest(name, _TOOLS)}")
    return name


Tool = Annotated[str, AfterValidator(_check_tool)]
Tools = Annotated[list[Tool], BeforeValidator(as_list)]
