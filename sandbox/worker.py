"""The Worker: one conversation with Claude Code, and what its two modes have in common."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sandbox.contract import CLAUDE_ENV, Layout, PermissionMode, Work

__all__ = [
    "MAX_LINE_BYTES",
    "Decision",
    "Launch",
    "Listener",
    "TurnResult",
    "Worker",
    "WorkerDiedError",
    "only_reads",
]

MAX_LINE_BYTES = 128 << 20
"""A one-word edit of a file repeats the whole file in one message."""
_SETTING_SOURCES = ("user", "project", "local")
"""HOME is the run's own, so the user's settings are those that the workflow's setup made."""

_TALKING_TOOLS = ["AskUserQuestion", "ExitPlanMode"]
_WEB_TOOLS = ["WebFetch", "WebSearch"]
_READING_TOOLS = {"EnterPlanMode", "Glob", "Grep", "Read", "Skill", *_WEB_TOOLS}


class WorkerDiedError(Exception):
    """Claude Code's process ended without a result."""


@dataclass(frozen=True)
class Decision:
    """The answer to a request for a tool."""

    refusal: str | None = None
    updated_input: dict[str, Any] | None = None
    next_mode: PermissionMode | None = None


@dataclass(frozen=True)
class TurnResult:
    text: str
    reached_model: bool
    failed: bool

    @classmethod
    def of(cls, results: list[dict[str, Any]]) -> TurnResult:
        """Sum up the `result` messages of one prompt. Each background agent adds one."""
        if not results:
            raise WorkerDiedError("Claude Code ended without a result.")
        last = results[-1]
        return cls(
            text=last.get("result") or "\n".join(last.get("errors") or ()),
            reached_model=any(result["num_turns"] for result in results),
            failed=last["is_error"],
        )


class Listener(Protocol):
    """Whoever conducts the conversation."""

    def hear(self, message: dict[str, Any]) -> None:
        """Take one message of Claude Code's stream."""

    async def decide(self, tool: str, tool_input: dict[str, Any]) -> Decision: ...

    def after_plan(self) -> str | None:
        """Return a reason to end the turn now that a plan is approved, if there is one."""


class Worker(Protocol):
    """One Claude Code process, from `start` to `close`. Its death raises `WorkerDiedError`."""

    async def start(self) -> list[dict[str, Any]]:
        """Start Claude Code, and return its slash commands."""

    async def set_mode(self, mode: PermissionMode) -> None: ...

    async def mcp_servers(self) -> list[Any]: ...

    async def turn(self, prompt: str) -> None:
        """Send a prompt, and return once Claude Code and its background agents are idle."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Launch:
    """How Claude Code is started, in either mode."""

    cwd: Path
    arguments: dict[str, str | None]
    """Flags without their dashes."""
    plugins: list[str]
    env: dict[str, str]

    @classmethod
    def of(cls, order: Work, layout: Layout, cwd: Path, gateway_url: str) -> Launch:
        settings = {
            # Otherwise plan mode asks the model service, not the Developer, about shell commands.
            "useAutoModeDuringPlan": False,
            # Claude Code reads these in every folder above its own: locally, the operator's.
            "claudeMdExcludes": [
                str(folder / name)
                for folder in layout.root.parents
                for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
            ],
        }
        arguments: dict[str, str | None] = {
            "model": order.model,
            "settings": json.dumps(settings),
            "setting-sources": ",".join(_SETTING_SOURCES),
            "permission-mode": "default",
            "allow-dangerously-skip-permissions": None,
        }
        if order.mcp_servers:
            arguments["mcp-config"] = json.dumps({"mcpServers": order.mcp_servers})
        if order.allowed_tools is not None:
            arguments["tools"] = ",".join(order.allowed_tools + _TALKING_TOOLS)
        # A tool approved beforehand could write in plan mode without asking.
        if order.allowed_tools and all(phase.permission_mode != "plan" for phase in order.phases):
            arguments["allowedTools"] = ",".join(order.allowed_tools)
        if not order.web_tools:
            arguments["disallowedTools"] = ",".join(_WEB_TOOLS)
        env = {
            **CLAUDE_ENV,
            **order.placeholders,
            "ANTHROPIC_BASE_URL": gateway_url,
            "IS_SANDBOX": "1",  # Lets root bypass permissions.
        }
        return cls(cwd, arguments, [str(layout.root / path) for path in order.plugins], env)


async def only_reads(tool: str, mcp_servers: Callable[[], Awaitable[list[Any]]]) -> bool:
    if not tool.startswith("mcp__"):
        return tool in _READING_TOOLS
    return any(
        tool == re.sub(r"[^\w-]", "_", f"mcp__{server['name']}__{each['name']}")
        for server in await mcp_servers()
        for each in server.get("tools", ())
        if each.get("annotations", {}).get("readOnly")
    )
