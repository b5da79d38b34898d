"""The judge: scores a change on the criteria that tests cannot."""

from __future__ import annotations

import asyncio
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field, TypeAdapter, ValidationError

from orchestrator.agents import claude
from orchestrator.config.benchmark import Criterion
from orchestrator.config.schema import JudgeSettings
from orchestrator.errors import CredentialError, ScoringError
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstream import Caller, Upstream
from orchestrator.scoring.evidence import Evidence
from orchestrator.templates import prompt
from sandbox.contract import BaseSchema

__all__ = ["Judge", "Verdict"]

ATTEMPTS = 3
AT_ONCE = 4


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
        text = prompt(
            "judge", task=task, criteria=keyed, mark=secrets.token_hex(8), **vars(evidence)
        )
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
            async with self._seats, Relay(self._upstream, ledger, Limits(), caller) as relay:
                try:
                    model, system = self._settings.model, prompt("judge-system")
                    answer = await claude.ask(relay, model, system, text, schema)
                except ScoringError as error:
                    if relay.halted.done() and relay.halted.result().reason == "credential":
                        raise CredentialError(relay.halted.result().detail) from error
                    raise ScoringError(f"The judge failed. {error}") from error
            with suppress(ValidationError):
                verdicts = TypeAdapter(dict[str, Verdict]).validate_python(answer)
                if verdicts.keys() == set(keys):
                    return verdicts
        raise ScoringError(f"The judge gave no valid scores in {ATTEMPTS} attempts.")


def _by_key(criteria: Sequence[Criterion]) -> dict[str, Criterion]:
    """Name the criteria with the only characters that the API allows in a tool's schema."""
    keyed: dict[str, Criterion] = {}
    for number, criterion in enumerate(criteria):
        key = re.sub(r"[^a-zA-Z0-9_.-]", "_", criterion.name)[:50]
        while key in keyed:
            key += f"_{number}"
        keyed[key] = criterion
    return keyed
