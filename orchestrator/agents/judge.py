"""The judge: scores a change on the criteria that tests cannot."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress

import tenacity
from pydantic import Field, TypeAdapter, ValidationError

from orchestrator.agents import claude
from orchestrator.config.benchmark import Criterion
from orchestrator.config.schema import JudgeSettings
from orchestrator.errors import ConfigError, CredentialError, ScoringError
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstream import Caller, Upstream
from orchestrator.scoring.evidence import Evidence
from orchestrator.templates import prompt
from sandbox.contract import BaseSchema

__all__ = ["Judge", "Verdict"]

ATTEMPTS = 3
SERVICE_ATTEMPTS = 5
AT_ONCE = 4


class _BusyError(ScoringError):
    """The service failed in a way that may pass."""


class Verdict(BaseSchema):
    evidence: str = Field(description="The files and lines that the score rests on.")
    reason: str
    score: int = Field(ge=0, le=100)


class Judge:
    """Sees the task, the criteria and the change. Never the workflow, its cost or its claims."""

    def __init__(self, settings: JudgeSettings, upstream: Upstream) -> None:
        self._settings = settings
        self._upstream = upstream
        self._seats = asyncio.Semaphore(AT_ONCE)

    async def judge(
        self,
        task: str,
        criteria: Sequence[Criterion],
        evidence: Evidence,
        caller: Caller,
        ledger: Ledger,
    ) -> dict[str, list[Verdict]]:
        """Return each criterion's verdicts, one for each sample.

        Raises:
            ScoringError: If the judge could not be reached, or kept giving no valid scores.
        """
        keyed = _by_key(criteria)
        shown = {"patches": evidence.patches, "left_out": evidence.left_out}
        text = prompt("judge", task=task, criteria=keyed, mark=secrets.token_hex(8), **shown)
        samples = [
            await self._sample(text, list(keyed), caller, ledger)
            for _ in range(self._settings.samples)
        ]
        return {each.name: [sample[key] for sample in samples] for key, each in keyed.items()}

    async def _sample(
        self, text: str, keys: list[str], caller: Caller, ledger: Ledger
    ) -> dict[str, Verdict]:
        schema = {
            "type": "object",
            "properties": dict.fromkeys(keys, Verdict.model_json_schema()),
            "required": keys,
            "additionalProperties": False,
        }
        for _ in range(ATTEMPTS):
            answer = await self._ask(text, schema, caller, ledger)
            with suppress(ValidationError):
                verdicts = TypeAdapter(dict[str, Verdict]).validate_python(answer)
                if verdicts.keys() == set(keys):
                    return verdicts
        raise ScoringError(f"The judge gave no valid scores in {ATTEMPTS} attempts.")

    # Claude Code gives up on an overloaded Opus within two seconds, and the run is paid for.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_BusyError),
        wait=tenacity.wait_exponential(multiplier=2, exp_base=4),
        stop=tenacity.stop_after_attempt(SERVICE_ATTEMPTS),
        reraise=True,
    )
    async def _ask(self, text: str, schema: object, caller: Caller, ledger: Ledger) -> object:
        model, system = self._settings.model, prompt("judge-system")
        async with self._seats, Relay(self._upstream, ledger, Limits(), caller) as relay:
            try:
                return await claude.ask(relay, model, system, text, schema)
            except ScoringError as error:
                if relay.halted.done() and relay.halted.result().reason == "credential":
                    raise CredentialError(relay.halted.result().detail) from error
                fault = relay.faults.standing
                if fault and fault.status in (403, 404):  # No later run could be scored either.
                    raise ConfigError(f"`judge.model` is {model}. {fault.text}") from error
                kind = _BusyError if fault and fault.may_pass else ScoringError
                raise kind(f"The judge failed. {fault.text if fault else error}") from error


def _by_key(criteria: Sequence[Criterion]) -> dict[str, Criterion]:
    """Name the criteria with the only characters that the API allows in a tool's schema."""
    keyed: dict[str, Criterion] = {}
    for number, criterion in enumerate(criteria):
        key = re.sub(r"[^a-zA-Z0-9_.-]", "_", criterion.name)[:50]
        while key in keyed:
            key += f"_{number}"
        keyed[key] = criterion
    return keyed
