"""The judge: scores a change on the criteria that tests cannot."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field, TypeAdapter, ValidationError

from orchestrator.agents.claude import Agent
from orchestrator.config.evaluation import Criterion, JudgeSettings
from orchestrator.errors import ScoringError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstream import Caller
from orchestrator.scoring.evidence import Evidence
from orchestrator.templates import prompt
from sandbox.contract import BaseSchema

__all__ = ["Judge", "Verdict"]

ATTEMPTS = 3


class Verdict(BaseSchema):
    evidence: str = Field(description="The files and lines that the score rests on.")
    reason: str
    score: int = Field(ge=0, le=100)


class Judge:
    """Sees the task, the criteria and the change. Never the workflow, its cost or its claims."""

    def __init__(self, settings: JudgeSettings, gateway: Gateway) -> None:
        self._settings = settings
        self._gateway = gateway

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
            ModelError: If the judge could not be reached.
            ScoringError: If it kept giving no valid scores.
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
        agent = Agent(self._gateway, self._settings.model, caller, ledger)
        for _ in range(ATTEMPTS):
            answer = await agent.ask(prompt("judge-system"), text, schema)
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
