"""The Worker is the Claude Code under test. This module holds what its two modes share."""

from __future__ import annotations

import importlib.util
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
    "is_read_only",
]

MAX_LINE_BYTES = 128 << 20
"""The limit is high because an edit of a file repeats the whole file in one message."""
_SETTING_SOURCES = ("user", "project", "local")
"""HOME is the run's own, so the user's settings are those that the workflow's setup made."""

_DEVELOPER_TOOLS = ["AskUserQuestion", "ExitPlanMode"]
_WEB_TOOLS = ["WebFetch", "WebSearch"]
_CLOUDS = ("BEDROCK", "FOUNDRY", "MANTLE", "VERTEX")
_PROVIDER_CHOICES = [
    *(f"CLAUDE_CODE_USE_{name}" for name in (*_CLOUDS, "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")),
    *(f"CLAUDE_CODE_SKIP_{name}_AUTH" for name in _CLOUDS),
    "ANTHROPIC_FOUNDRY_RESOURCE",
]
_READING_TOOLS = {"EnterPlanMode", "Glob", "Grep", "Read", "Skill", *_WEB_TOOLS}


class WorkerDiedError(Exception):
    """Claude Code's process ended without a result."""


@dataclass(frozen=True)
class Decision:
    """The answer to Claude Code's request to use a tool. Without a refusal, it is allowed."""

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
    """Receives a Worker's messages and answers its requests."""

    def on_message(self, message: dict[str, Any]) -> None:
        """Receive one message of Claude Code's stream."""

    async def decide(self, tool: str, tool_input: dict[str, Any]) -> Decision: ...

    def stop_reason_after_plan(self) -> str | None:
        """Return a reason to end the turn now that a plan is approved, if there is one."""


class Worker(Protocol):
    """One Claude Code process, from `start` to `close`. Its death raises `WorkerDiedError`."""

    async def start(self) -> list[dict[str, Any]]:
        """Start Claude Code, and return its slash commands."""

    async def set_mode(self, mode: PermissionMode) -> None: ...

    async def mcp_servers(self) -> list[Any]: ...

    async def request(self, subtype: str) -> dict[str, Any]:
        """Send a control request, and return Claude Code's response."""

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
    workspace: Path
    mcp_servers: list[str]
    """The names of the workflow's own MCP servers."""
    binary: Path

    @classmethod
    def of(cls, work: Work, layout: Layout, cwd: Path, gateway_url: str) -> Launch:
        settings = {
            # Otherwise plan mode asks the model service, not the Developer, about shell commands.
            "useAutoModeDuringPlan": False,
            # Claude Code reads these in every parent folder, which locally are the user's.
            "claudeMdExcludes": [
                str(folder / name)
                for folder in layout.root.parents
                for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
            ],
            # A repository's settings win over the process's variables, and these win over both.
            "env": _way_to_the_gateway(work, gateway_url),
        }
        arguments: dict[str, str | None] = {
            "model": work.model,
            "settings": json.dumps(settings),
            "setting-sources": ",".join(_SETTING_SOURCES),
            "permission-mode": "default",
            "allow-dangerously-skip-permissions": None,
            "include-hook-events": None,
        }
        if work.effort:
            arguments["effort"] = work.effort
        if work.system_prompt:
            # An argument has a size limit, and a Worker's `pkill -f` could match its words.
            arguments["append-system-prompt-file"] = str(layout.system_prompt)
        if work.mcp_servers:
            arguments["mcp-config"] = json.dumps({"mcpServers": work.mcp_servers})
        if work.allowed_tools is not None:
            arguments["tools"] = ",".join(work.allowed_tools + _DEVELOPER_TOOLS)
        # A tool approved beforehand could write in plan mode without asking.
        if work.allowed_tools and all(phase.permission_mode != "plan" for phase in work.phases):
            arguments["allowedTools"] = ",".join(work.allowed_tools)
        if not work.web_tools:
            arguments["disallowedTools"] = ",".join(_WEB_TOOLS)
        env = {
            **CLAUDE_ENV,
            **work.placeholders,
            **work.provider_variables,
            work.url_variable: gateway_url,
            "IS_SANDBOX": "1",  # Lets root bypass permissions.
        }
        plugins = [str(layout.root / path) for path in work.plugins]
        binary = layout.chosen_claude if work.claude_code else _bundled_binary()
        return cls(cwd, arguments, plugins, env, layout.workspace, list(work.mcp_servers), binary)


def _way_to_the_gateway(work: Work, gateway_url: str) -> dict[str, str]:
    """Return the variables that choose the provider. The models behind aliases are left open."""
    variables = work.provider_variables.items()
    own = {name: value for name, value in variables if not name.startswith("ANTHROPIC_DEFAULT_")}
    return dict.fromkeys(_PROVIDER_CHOICES, "") | own | {work.url_variable: gateway_url}


def _bundled_binary() -> Path:
    """Return the Claude Code that comes with the SDK, without importing the SDK."""
    sdk = importlib.util.find_spec("claude_agent_sdk")
    assert sdk and sdk.origin
    return Path(sdk.origin).with_name("_bundled") / "claude"


async def is_read_only(tool: str, mcp_servers: Callable[[], Awaitable[list[Any]]]) -> bool:
    """Tell whether a tool changes nothing. An MCP tool must declare that itself."""
    if not tool.startswith("mcp__"):
        return tool in _READING_TOOLS
    return any(
        tool == re.sub(r"[^\w-]", "_", f"mcp__{server['name']}__{each['name']}")
        for server in await mcp_servers()
        for each in server.get("tools", ())
        if each.get("annotations", {}).get("readOnly")
    )
