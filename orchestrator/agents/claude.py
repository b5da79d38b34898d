"""Asking a model for a structured answer, through the bundled Claude Code and the gateway.

The binary is started directly, since the SDK would pass it this process's whole environment.
"""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import ScoringError
from orchestrator.gateway.relay import Relay
from sandbox.contract import CLAUDE_ENV

__all__ = ["ask", "bundled_claude"]

TIMEOUT_SECONDS = 900


def bundled_claude() -> Path:
    """Return the SDK's own Claude Code. One on the PATH is never used."""
    sdk = importlib.metadata.distribution("claude-agent-sdk")
    return Path(str(sdk.locate_file("claude_agent_sdk/_bundled/claude")))


async def ask(relay: Relay, model: str, system: str, text: str, schema: object) -> object:
    """Return the model's answer in the form of `schema`, or None if it gave none.

    Raises:
        ScoringError: If the model could not be reached.
    """
    # `client_composed` keeps Claude Code from attaching this machine's files where the text,
    # which quotes the Worker, says `@/some/path`.
    message = {
        "type": "user",
        "message": {"role": "user", "content": text},
        "client_composed": True,
    }
    with tempfile.TemporaryDirectory(prefix="bench-agent-") as home:
        process = await asyncio.create_subprocess_exec(
            bundled_claude(),
            *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
            *("--tools=", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"),
            *(f"--model={model}", f"--system-prompt={system}", "--no-session-persistence"),
            f"--json-schema={json.dumps(schema)}",
            cwd=home,
            env={
                **CLAUDE_ENV,
                **relay.placeholder.variables,
                "ANTHROPIC_BASE_URL": await relay.listen(),
                # The caller retries. Left to itself, it would outlive a killed bench by minutes.
                "CLAUDE_CODE_MAX_RETRIES": "2",
                "ENABLE_TOOL_SEARCH": "false",
                "HOME": home,
                "PATH": os.defpath,
                "TMPDIR": home,
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            talk = process.communicate(json.dumps(message).encode() + b"\n")
            stdout, stderr = await asyncio.wait_for(talk, TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise ScoringError(f"No answer came in {TIMEOUT_SECONDS} seconds.") from error
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    events = [json.loads(line) for line in stdout.splitlines() if line.startswith(b"{")]
    result = next((event for event in reversed(events) if event["type"] == "result"), None)
    if result is None:
        raise ScoringError(f"Claude Code failed: {stderr.decode(errors='replace')[-1000:]}")
    if result.get("terminal_reason") == "api_error":
        raise ScoringError(result.get("result"))
    return result.get("structured_output")
