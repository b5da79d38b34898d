"""Asking a model for a structured answer, through the bundled Claude Code and the gateway.

The binary is started directly, since the SDK would pass it this process's whole environment.
"""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import os
import subprocess
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import tenacity

from orchestrator import folders
from orchestrator.errors import ConfigError, ModelError
from orchestrator.gateway.clock import Clock
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstream import Caller
from sandbox.contract import CLAUDE_ENV

__all__ = ["Agent", "BusyError", "bundled_claude"]

TIMEOUT_SECONDS = 900
SERVICE_ATTEMPTS = 3


def bundled_claude() -> Path:
    """Return the SDK's own Claude Code. One on the PATH is never used."""
    sdk = importlib.metadata.distribution("claude-agent-sdk")
    return Path(str(sdk.locate_file("claude_agent_sdk/_bundled/claude")))


class BusyError(ModelError):
    """The service failed in a way that may pass."""


def _excuse(state: tenacity.RetryCallState) -> None:
    state.args[0].clock.excuse(state.start_time, time.monotonic() + state.upcoming_sleep)


@dataclass(frozen=True)
class Agent:
    """A model with no tools and nothing of the operator's, whose requests go into one ledger."""

    gateway: Gateway
    model: str
    caller: Caller
    ledger: Ledger
    limits: Limits = field(default_factory=Limits)
    clock: Clock = field(default_factory=Clock)

    # The gateway cannot send again a request whose reply had begun, and the run is paid for.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(BusyError),
        wait=tenacity.wait_exponential(multiplier=2, exp_base=4),
        stop=tenacity.stop_after_attempt(SERVICE_ATTEMPTS),
        before_sleep=_excuse,
        reraise=True,
    )
    async def ask(self, system: str, text: str, schema: object) -> object:
        """Return the model's answer in the form of `schema`, or None if it gave none.

        Raises:
            ModelError: If the model could not be reached.
            BenchError: Of another kind, if no later request could succeed either.
        """
        gateway, name = self.gateway, self.caller.agent
        if not gateway.upstream.serves(self.caller):
            raise ModelError(f"The script has no rule for `agent: {name}`.")
        seconds = TIMEOUT_SECONDS + gateway.retry_policy.patience_seconds
        relay = Relay(gateway, self.ledger, self.limits, self.caller, self.clock)
        async with AsyncExitStack() as stack:
            with self.clock.excusing():  # Or a run's time would depend on the runs beside it.
                await stack.enter_async_context(gateway.seats)
            await stack.enter_async_context(relay)
            try:
                return await _ask(relay, self.model, system, text, schema, seconds)
            except ModelError as error:
                if relay.halted.done():
                    relay.halted.result().raise_if_fatal()
                    raise ModelError(relay.halted.result().detail) from error
                fault = relay.faults.standing
                if fault and fault.status in (403, 404):
                    raise ConfigError(
                        f"The {name}'s model is {self.model}. {fault.text}"
                    ) from error
                kind = BusyError if fault and fault.retryable else ModelError
                raise kind(f"The {name} failed. {fault.text if fault else error}") from error


async def _ask(
    relay: Relay, model: str, system: str, text: str, schema: object, seconds: float
) -> object:
    # `client_composed` keeps Claude Code from attaching this machine's files where the text,
    # which quotes the Worker, says `@/some/path`.
    message = {
        "type": "user",
        "message": {"role": "user", "content": text},
        "client_composed": True,
    }
    with folders.scratch("agent") as home:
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
                "HOME": str(home),
                "PATH": os.defpath,
                "TMPDIR": str(home),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            talk = process.communicate(json.dumps(message).encode() + b"\n")
            stdout, stderr = await asyncio.wait_for(talk, seconds)
        except TimeoutError as error:
            raise ModelError(f"No answer came in {seconds:g} seconds.") from error
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    events = [json.loads(line) for line in stdout.splitlines() if line.startswith(b"{")]
    result = next((event for event in reversed(events) if event["type"] == "result"), None)
    if result is None:
        raise ModelError(f"Claude Code failed: {stderr.decode(errors='replace')[-1000:]}")
    if result.get("terminal_reason") == "api_error":
        raise ModelError(result.get("result"))
    return result.get("structured_output")
