"""The judge is a model that scores criteria which tests cannot check, and rates documents."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import Field, ValidationError
from structlog import get_logger

from orchestrator.agents.claude import Agent
from orchestrator.base_schema import BaseSchema
from orchestrator.config.benchmark import Task
from orchestrator.config.evaluation import Criterion, JudgeSettings
from orchestrator.config.rubrics import Rubric
from orchestrator.errors import ScoringError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.scoring.evidence import Evidence
from orchestrator.store.details import Sample
from orchestrator.store.scorings import Measures
from orchestrator.templates import prompt

__all__ = ["Judge"]

ATTEMPTS = 3

log = get_logger(__name__)


class _Verdict(BaseSchema):
    evidence: str = Field(min_length=1, description="The places that the score rests on.")
    reason: str = Field(min_length=1)
    score: int = Field(ge=0, le=100)


class _Rating(_Verdict):
    score: int = Field(ge=1, le=5)


@dataclass(frozen=True)
class Judge:
    """The judge sees the task, criteria and change, but never the workflow or its cost.

    The methods raise `ModelError` if the model cannot be reached, and `ScoringError` if it keeps
    giving invalid scores.
    """

    settings: JudgeSettings
    task: Task
    gateway: Gateway
    caller: Caller
    ledger: Ledger

    async def judge(
        self, criteria: Sequence[Criterion], evidence: Evidence, measures: Measures
    ) -> dict[str, list[Sample]]:
        """Return each criterion's samples."""
        shown = {"patches": evidence.patches, "left_out": evidence.omissions_for_judge}
        return await self._judge(
            "judge", prompt("judge-system"), criteria, measures=measures, **shown
        )

    async def judge_texts(
        self, criteria: Sequence[Criterion], texts: dict[str, str], *, pass_fail: bool
    ) -> dict[str, list[Sample]]:
        """Return the samples of criteria that read these texts, such as the answer."""
        system = prompt("judge-answer-system", pass_fail=pass_fail)
        return await self._judge("judge-answer", system, criteria, texts=texts)

    async def _judge(
        self, template: str, system: str, criteria: Sequence[Criterion], **shown: object
    ) -> dict[str, list[Sample]]:
        keyed = dict(zip(_schema_keys(each.name for each in criteria), criteria, strict=True))
        text = self._prompt(template, criteria=keyed, **shown)
        samples = [
            await self._sample("judge", "judge", system, text, list(keyed), _Verdict)
            for _ in range(self.settings.samples)
        ]
        return {each.name: [sample[key] for sample in samples] for key, each in keyed.items()}

    def rates(self, rubric: Rubric) -> bool:
        """Tell whether the rubric can be rated. A script may have no rule for rubrics."""
        return self.gateway.upstream.serves(replace(self.caller, agent="rubric", phase=rubric.name))

    async def rate(self, rubric: Rubric, texts: Sequence[str]) -> dict[str, Sample]:
        """Return a document's rating on each dimension."""
        keys = _schema_keys(rubric.dimensions)
        text = self._prompt("rubric", rubric=rubric.text, texts=texts)
        sample = await self._sample(
            "rubric", rubric.name, prompt("rubric-system"), text, keys, _Rating
        )
        return {name: sample[key] for name, key in zip(rubric.dimensions, keys, strict=True)}

    def _prompt(self, name: str, **values: object) -> str:
        task = prompt("judge-task", task=self.task)
        return prompt(name, task=task, mark=secrets.token_hex(8), **values)

    async def _sample(
        self, role: str, phase: str, system: str, text: str, keys: list[str], shape: type[_Verdict]
    ) -> dict[str, Sample]:
        schema = {
            "type": "object",
            "properties": dict.fromkeys(keys, shape.model_json_schema()),
            "required": keys,
            "additionalProperties": False,
        }
        caller = replace(self.caller, agent=role, phase=phase)
        agent = Agent(
            self.gateway, self.settings.model, caller, self.ledger, task_env=self.task.sandbox.env
        )
        for tries in range(1, ATTEMPTS + 1):
            answer = await agent.ask(system, text, schema)
            if isinstance(answer, dict) and answer.keys() == set(keys):
                with suppress(ValidationError):
                    return {key: Sample(**dict(shape.model_validate(answer[key]))) for key in keys}
            log.debug("judge_answer_invalid", agent=role, phase=phase, tries=tries)
        raise ScoringError(f"The judge gave no valid scores in {ATTEMPTS} attempts.")


def _schema_keys(names: Iterable[str]) -> list[str]:
    """Return a unique key for each name, in the characters that a tool's schema allows."""
    keys: list[str] = []
    for number, name in enumerate(names):
        key = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)[:50]
        while key in keys:
            key += f"_{number}"
        keys.append(key)
    return keys
