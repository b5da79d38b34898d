"""Runs the Worker as `claude -p`, and talks to it in the stream-json protocol."""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from sandbox.contract import PermissionMode
from sandbox.worker import MAX_LINE_BYTES, Launch, Listener, WorkerDiedError

__all__ = ["CliWorker"]

_EXIT_SECONDS = 5
_FLAGS = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    "--permission-prompt-tool=stdio",
)


class CliWorker:
    _process: asyncio.subprocess.Process

    def __init__(self, launch: Launch, listener: Listener) -> None:
        self._launch = launch
        self._listener = listener
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._numbers = itertools.count()
        self._responses: dict[str, dict[str, Any]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Condition()
        self._answered = self._idle = False
        self._exit_cause: str | None = None

    async def start(self) -> list[dict[str, Any]]:
        launch = self._launch
        self._process = await asyncio.create_subprocess_exec(
            launch.binary,
            *_FLAGS,
            *(f"--{k}" if v is None else f"--{k}={v}" for k, v in launch.arguments.items()),
            *(f"--plugin-dir={path}" for path in launch.plugins),
            cwd=launch.cwd,
            env=os.environ | launch.env | {"CLAUDE_CODE_SDK_READS_SESSION_STATE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            limit=MAX_LINE_BYTES,
        )
        self._spawn(self._read())
        hooks = {"PostToolUse": [{"matcher": "ExitPlanMode", "hookCallbackIds": ["plan"]}]}
        info = await self.request("initialize", hooks=hooks, forwardSubagentText=True)
        return list(info["commands"])

    async def set_mode(self, mode: PermissionMode) -> None:
        await self.request("set_permission_mode", mode=mode)

    async def mcp_servers(self) -> list[Any]:
        return list((await self.request("mcp_status"))["mcpServers"])

    async def turn(self, prompt: str) -> None:
        self._answered = False
        self._send(type="user", message={"role": "user", "content": prompt})
        await self._wait_until(lambda: self._answered and self._idle)

    async def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
        with suppress(ProcessLookupError):
            self._process.kill()

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: condition() or self._exit_cause)
        if not condition():
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 2000))
            stderr = self._stderr.read().decode(errors="replace")
            raise WorkerDiedError(f"Claude Code: {self._exit_cause}\n{stderr}".strip())

    async def request(self, subtype: str, **fields: object) -> dict[str, Any]:
        name = f"bench-{next(self._numbers)}"
        self._send(type="control_request", request_id=name, request={"subtype": subtype, **fields})
        await self._wait_until(lambda: name in self._responses)
        response = self._responses.pop(name)
        if response["subtype"] == "error":
            raise RuntimeError(f"Claude Code refused `{subtype}`: {response['error']}")
        return response.get("response") or {}

    async def _read(self) -> None:
        assert self._process.stdout
        try:
            async for line in self._process.stdout:
                if line.startswith(b"{"):
                    self._dispatch(json.loads(line))
                async with self._changed:
                    self._changed.notify_all()
            self._exit_cause = f"it exited with {await self._process.wait()}."
        except Exception as error:  # Such as a line that is cut, or over the limit.
            self._exit_cause = f"its output could not be read: {error}"
        async with self._changed:
            self._changed.notify_all()

    def _dispatch(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "control_response", "response": response}:
                self._responses[response["request_id"]] = response
            case {"type": "control_request", "request_id": name, "request": request}:
                self._spawn(self._respond(name, request))
            case {"type": str(kind)} if not kind.startswith("control"):
                self._listener.on_message(message)
                self._answered |= kind == "result"
                if message.get("subtype") == "session_state_changed":
                    self._idle = message["state"] == "idle"

    async def _respond(self, name: str, request: dict[str, Any]) -> None:
        try:
            response = {"subtype": "success", "response": await self._serve(request)}
        except Exception as error:
            response = {"subtype": "error", "error": str(error)}
        self._send(type="control_response", response=response | {"request_id": name})

    async def _serve(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["subtype"] == "hook_callback":
            reason = self._listener.stop_reason_after_plan()
            return {"continue": False, "stopReason": reason} if reason else {}
        if request["subtype"] != "can_use_tool":
            raise ValueError(f"nobody is here to answer `{request['subtype']}`")
        decision = await self._listener.decide(request["tool_name"], request["input"])
        if decision.refusal is not None:
            return {"behavior": "deny", "message": decision.refusal}
        update = {"type": "setMode", "mode": decision.next_mode, "destination": "session"}
        return {
            "behavior": "allow",
            "updatedInput": decision.updated_input or request["input"],
            "updatedPermissions": [update] if decision.next_mode else [],
        }
