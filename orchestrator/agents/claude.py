"""Asks a model for a structured answer, through the bundled Claude Code and the gateway.

The binary is started directly, since the SDK would pass it this process's whole environment.
"""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import os
import subprocess
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tenacity
from structlog import get_logger

from orchestrator import folders
from orchestrator.errors import BenchError, ConfigError, ModelError
from orchestrator.gateway.clock import Clock
from orchestrator.gateway.faults import BYPASSED
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.base import Caller, ClientSetup
from sandbox.contract import CLAUDE_ENV
from sandbox.pauses import now

__all__ = ["Agent", "BusyError", "RejectedError", "bundled_claude"]

TIMEOUT_SECONDS = 900
SERVICE_ATTEMPTS = 3

log = get_logger(__name__)


def bundled_claude() -> Path:
    """Return the SDK's own Claude Code. One on the PATH is never used."""
    sdk = importlib.metadata.distribution("claude-agent-sdk")
    return Path(str(sdk.locate_file("claude_agent_sdk/_bundled/claude")))


class BusyError(ModelError):
    """The model service failed in a way that a retry may get past."""


class RejectedError(ModelError):
    """The service or the gateway turned the request down, and would do so again."""


def _exclude_backoff(state: tenacity.RetryCallState) -> None:
    agent = state.args[0]
    log.debug("agent_retry", agent=agent.caller.agent, tries=state.attempt_number)
    agent.clock.exclude(now(), now() + state.upcoming_sleep)


@dataclass(frozen=True)
class Agent:
    """A model with no tools and none of the user's Claude Code settings, metered in one ledger."""

    gateway: Gateway
    model: str
    caller: Caller
    ledger: Ledger
    limits: Limits = field(default_factory=Limits)
    clock: Clock = field(default_factory=Clock)
    task_env: Mapping[str, str] = field(default_factory=dict)
    """The task's `sandbox.env`, of which only the settings for the endpoint are used."""

    # The gateway cannot retry once a reply has begun, and giving up would waste a paid run.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(BusyError),
        wait=tenacity.wait_exponential(multiplier=2, exp_base=4),
        stop=tenacity.stop_after_attempt(SERVICE_ATTEMPTS),
        before_sleep=_exclude_backoff,
        reraise=True,
    )
    async def ask(self, system: str, text: str, schema: object) -> object:
        """Return the model's answer in the form of `schema`, or None if it gave none.

        Raises:
            ModelError: If the model could not be reached.
            BenchError: Another subclass, if no later request could succeed either.
        """
        gateway, name = self.gateway, self.caller.agent
        if not gateway.upstream.serves(self.caller):
            raise ModelError(f"The script has no rule for `agent: {name}`.")
        seconds = TIMEOUT_SECONDS + gateway.retry_policy.patience_seconds
        setup = gateway.upstream.client_setup(self.model).with_settings(self.task_env)
        relay = Relay(gateway, self.ledger, self.limits, self.caller, self.clock)
        async with AsyncExitStack() as stack:
            # Counting this wait would make a run's time depend on the runs beside it.
            with self.clock.excluding():
                await stack.enter_async_context(gateway.agent_slots)
            await stack.enter_async_context(relay)
            began = now()
            try:
                result = await _run_claude(relay, setup, system, text, schema, seconds)
            except ModelError as error:
                self.clock.exclude(began, now())
                raise self._explain(error, relay) from error
        if not relay.was_asked and result.get("modelUsage"):
            raise ConfigError(f"The {name} failed. {BYPASSED}")
        # `bench doctor --live` holds these counts against the ledger.
        log.debug("agent_counted", agent=name, usage=result.get("modelUsage", {}))
        return result.get("structured_output")

    def _explain(self, error: ModelError, relay: Relay) -> BenchError:
        """Return the error to raise for a failure, using what the relay saw of its cause."""
        name, fault = self.caller.agent, relay.faults.unresolved
        if relay.halted.done():
            relay.halted.result().raise_if_fatal()
            if fault is None:
                return RejectedError(relay.halted.result().detail)
        if fault is None:
            return ModelError(f"The {name} failed. {error}")
        if fault.status in (403, 404):
            return ConfigError(f"The {name}'s model is {self.model}. {fault.text}")
        kind = BusyError if fault.retryable else RejectedError
        return kind(f"The {name} failed. {fault.text}")


async def _run_claude(
    relay: Relay, setup: ClientSetup, system: str, text: str, schema: object, seconds: float
) -> dict[str, Any]:
    """Return the last event of a Claude Code that was asked one thing."""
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
            *(f"--model={setup.model}", f"--system-prompt={system}", "--no-session-persistence"),
            f"--json-schema={json.dumps(schema)}",
            cwd=home,
            env={
                **CLAUDE_ENV,
                **relay.placeholder.variables,
                **setup.variables,
                setup.url_variable: await relay.listen(),
                # `Agent.ask` retries. Claude Code's own retries would outlive a killed bench.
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
            output = process.communicate(json.dumps(message).encode() + b"\n")
            stdout, stderr = await asyncio.wait_for(output, seconds)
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
    return dict(result)
