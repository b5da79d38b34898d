"""Runs the Worker through claude-agent-sdk."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import claude_agent_sdk as sdk
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

from sandbox.contract import PermissionMode
from sandbox.worker import MAX_LINE_BYTES, Launch, Listener, WorkerDiedError

__all__ = ["SdkWorker"]


class _TeeTransport(SubprocessCLITransport):
    """Gives the listener each raw message, since the SDK's parsed messages drop fields."""

    def __init__(self, options: sdk.ClaudeAgentOptions, listener: Listener) -> None:
        super().__init__("", replace(options, permission_prompt_tool_name="stdio"))
        self._listener = listener

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for message in super().read_messages():
            if not message.get("type", "control").startswith("control"):
                self._listener.on_message(message)
            yield message


class SdkWorker:
    def __init__(self, launch: Launch, listener: Listener) -> None:
        self._listener = listener
        self._stderr: deque[str] = deque(maxlen=20)
        options = sdk.ClaudeAgentOptions(
            cli_path=launch.binary,
            cwd=launch.cwd,
            extra_args=launch.arguments,
            plugins=[{"type": "local", "path": path} for path in launch.plugins],
            env=launch.env | {"CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1"},
            system_prompt={"type": "preset", "preset": "claude_code"},
            wait_for_background_agents=True,
            forward_subagent_text=True,
            max_buffer_size=MAX_LINE_BYTES,
            can_use_tool=self._can_use_tool,
            hooks={"PostToolUse": [sdk.HookMatcher("ExitPlanMode", [self._after_plan])]},
            stderr=self._stderr.append,
        )
        self._client = sdk.ClaudeSDKClient(options, _TeeTransport(options, listener))

    async def start(self) -> list[dict[str, Any]]:
        with self._as_worker_died(), warnings.catch_warnings(action="ignore"):
            await self._client.connect()
        return list((await self._client.get_server_info() or {})["commands"])

    async def set_mode(self, mode: PermissionMode) -> None:
        with self._as_worker_died():
            await self._client.set_permission_mode(mode)

    async def mcp_servers(self) -> list[Any]:
        return (await self._client.get_mcp_status())["mcpServers"]

    async def request(self, subtype: str) -> dict[str, Any]:
        assert self._client._query  # The SDK has no public way to send any request.
        with self._as_worker_died():
            return dict(await self._client._query._send_control_request({"subtype": subtype}))

    async def turn(self, prompt: str) -> None:
        with self._as_worker_died():
            await self._client.query(prompt)
            async for _ in self._client.receive_response():
                pass  # The transport has already given each message to the listener.

    async def close(self) -> None:
        await self._client.disconnect()

    @contextmanager
    def _as_worker_died(self) -> Iterator[None]:
        try:
            yield
        except (sdk.ProcessError, sdk.CLIConnectionError, sdk.CLIJSONDecodeError) as error:
            cause = str(error).splitlines()[0]
            raise WorkerDiedError("\n".join([f"Claude Code: {cause}", *self._stderr])) from error

    async def _can_use_tool(
        self, tool: str, tool_input: dict[str, Any], _: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        decision = await self._listener.decide(tool, tool_input)
        if decision.refusal is not None:
            return sdk.PermissionResultDeny(message=decision.refusal)
        update = sdk.PermissionUpdate("setMode", mode=decision.next_mode, destination="session")
        return sdk.PermissionResultAllow(
            updated_input=decision.updated_input,
            updated_permissions=[update] if decision.next_mode else None,
        )

    async def _after_plan(self, *_: object) -> sdk.HookJSONOutput:
        reason = self._listener.stop_reason_after_plan()
        return {"continue_": False, "stopReason": reason} if reason else {}
