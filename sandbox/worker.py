"""The Worker: one conversation with Claude Code, through claude-agent-sdk."""

from __future__ import annotations

import json
import re
import warnings
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import claude_agent_sdk as sdk
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

from sandbox.contract import CLAUDE_ENV, Layout, PermissionMode, Work

__all__ = ["Decision", "Listener", "TurnResult", "Worker", "WorkerDiedError"]

MAX_LINE_BYTES = 128 << 20
"""A one-word edit of a file repeats the whole file in one message."""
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
    end_turn: bool = False


@dataclass(frozen=True)
class TurnResult:
    text: str
    reached_model: bool
    failed: bool


class Listener(Protocol):
    """Whoever conducts the conversation."""

    def hear(self, message: dict[str, Any]) -> None:
        """Take one message of Claude Code's stream."""

    async def decide(
        self, tool: str, tool_input: dict[str, Any], *, read_only: bool
    ) -> Decision: ...


class _OverheardTransport(SubprocessCLITransport):
    """Hands on messages as Claude Code wrote them: the SDK's parsed ones drop fields."""

    def __init__(self, options: sdk.ClaudeAgentOptions, listener: Listener) -> None:
        super().__init__("", replace(options, permission_prompt_tool_name="stdio"))
        self._listener = listener

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for message in super().read_messages():
            if not message.get("type", "control").startswith("control"):
                self._listener.hear(message)
            yield message


class Worker:
    """One Claude Code process, from `start` to `close`."""

    def __init__(self, order: Work, layout: Layout, gateway_url: str, listener: Listener) -> None:
        self._listener = listener
        self._stderr: deque[str] = deque(maxlen=20)
        self._end_turn = False
        options = replace(
            _options(order, layout, gateway_url),
            can_use_tool=self._can_use_tool,
            hooks={"PostToolUse": [sdk.HookMatcher("ExitPlanMode", [self._after_plan])]},
            stderr=self._stderr.append,
        )
        self._client = sdk.ClaudeSDKClient(options, _OverheardTransport(options, listener))

    async def start(self) -> set[str]:
        """Start Claude Code, and return the names of its slash commands."""
        with warnings.catch_warnings(action="ignore"):
            await self._guard(self._client.connect)
        info = await self._client.get_server_info() or {}
        return {name for c in info["commands"] for name in (c["name"], *c.get("aliases", ()))}

    async def set_mode(self, mode: PermissionMode) -> None:
        await self._client.set_permission_mode(mode)

    async def turn(self, prompt: str) -> TurnResult:
        """Send a prompt, and return once Claude Code and its background agents are idle."""
        results: list[sdk.ResultMessage] = []

        async def converse() -> None:
            await self._client.query(prompt)
            async for message in self._client.receive_response():
                if isinstance(message, sdk.ResultMessage):
                    results.append(message)

        await self._guard(converse)
        if not results:
            raise WorkerDiedError("Claude Code ended without a result.")
        last = results[-1]
        return TurnResult(
            text=last.result or "\n".join(last.errors or ()),
            reached_model=any(result.num_turns for result in results),
            failed=last.is_error,
        )

    async def close(self) -> None:
        await self._client.disconnect()

    async def _guard(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
        except (sdk.ProcessError, sdk.CLIConnectionError, sdk.CLIJSONDecodeError) as error:
            cause = str(error).splitlines()[0]
            raise WorkerDiedError("\n".join([f"Claude Code: {cause}", *self._stderr])) from error

    async def _can_use_tool(
        self, tool: str, tool_input: dict[str, Any], _: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        decision = await self._listener.decide(tool, tool_input, read_only=await self._reads(tool))
        if decision.refusal is not None:
            return sdk.PermissionResultDeny(message=decision.refusal)
        self._end_turn |= decision.end_turn
        update = sdk.PermissionUpdate("setMode", mode=decision.next_mode, destination="session")
        return sdk.PermissionResultAllow(
            updated_input=decision.updated_input,
            updated_permissions=[update] if decision.next_mode else None,
        )

    async def _reads(self, tool: str) -> bool:
        if not tool.startswith("mcp__"):
            return tool in _READING_TOOLS
        return any(
            tool == re.sub(r"[^\w-]", "_", f"mcp__{server['name']}__{each['name']}")
            for server in (await self._client.get_mcp_status())["mcpServers"]
            for each in server.get("tools", ())
            if each.get("annotations", {}).get("readOnly")
        )

    async def _after_plan(self, *_: object) -> sdk.HookJSONOutput:
        # An interrupt would end the turn too, but tell the model that its plan was rejected.
        end_turn, self._end_turn = self._end_turn, False
        return {"continue_": False, "stopReason": "The next step follows."} if end_turn else {}


def _options(order: Work, layout: Layout, gateway_url: str) -> sdk.ClaudeAgentOptions:
    plans = any(phase.permission_mode == "plan" for phase in order.phases)
    settings = {
        # Otherwise plan mode asks the model service, not the Developer, about shell commands.
        "useAutoModeDuringPlan": False,
        # Claude Code reads these in every folder above its own, which locally are the operator's.
        "claudeMdExcludes": [
            str(folder / name)
            for folder in layout.root.parents
            for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
        ],
    }
    return sdk.ClaudeAgentOptions(
        cwd=layout.workspace,
        model=order.model,
        system_prompt={"type": "preset", "preset": "claude_code"},
        # HOME is this run's own, so the user's settings are those that the workflow's setup made.
        setting_sources=["user", "project", "local"],
        settings=json.dumps(settings),
        plugins=[{"type": "local", "path": str(layout.root / path)} for path in order.plugins],
        mcp_servers=json.dumps({"mcpServers": order.mcp_servers}) if order.mcp_servers else {},
        tools=None if order.allowed_tools is None else order.allowed_tools + _TALKING_TOOLS,
        # A tool approved beforehand could write in plan mode without asking.
        allowed_tools=[] if plans else order.allowed_tools or [],
        disallowed_tools=[] if order.web_tools else _WEB_TOOLS,
        permission_mode="default",
        extra_args={"allow-dangerously-skip-permissions": None},
        wait_for_background_agents=True,
        forward_subagent_text=True,
        max_buffer_size=MAX_LINE_BYTES,
        env={
            **CLAUDE_ENV,
            **order.placeholders,
            "ANTHROPIC_BASE_URL": gateway_url,
            "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
            "IS_SANDBOX": "1",  # Lets a local run as root bypass permissions.
        },
    )
