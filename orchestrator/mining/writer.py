"""Having a model write the request that led to a commit."""

from __future__ import annotations

import asyncio
import difflib
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field, ValidationError
from structlog import get_logger

from orchestrator import folders
from orchestrator.agents.claude import Agent
from orchestrator.base_schema import BaseSchema
from orchestrator.bundles import digest
from orchestrator.config import models
from orchestrator.config.providers import pinned_model
from orchestrator.errors import ModelError
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.mining.changes import Change
from orchestrator.mining.interface import NeededName
from orchestrator.mining.prompts import Wording
from orchestrator.templates import prompt

__all__ = ["PromptWriter"]

_DEFAULT_MODEL = models.resolve("sonnet")
MAX_CHARACTERS = 24_000
"""The most that the model is shown of the message, of the solution and of the tests."""
_CHARACTERS_PER_TOKEN = 3
_OVERHEAD_TOKENS = 2000
_ANSWER_TOKENS = 2000

log = get_logger(__name__)


class _Request(BaseSchema):
    prompt: str = Field(pattern=r"\S", description="What the requester asks for.")
    brief: str = Field(description="What the requester would tell only when asked. May be empty.")


class PromptWriter:
    """Asks the model once for each commit. Answers are cached, since they were paid for."""

    def __init__(self, gateway: Gateway, max_cost: float | None) -> None:
        self._gateway = gateway
        self._unanswered: dict[asyncio.Event, float] = {}
        """The estimate for each request that is under way, by the event of its end."""
        self.model = pinned_model("sonnet", os.environ) or _DEFAULT_MODEL
        gateway.budget.limit_usd = max_cost

    @property
    def spent_usd(self) -> float:
        return self._gateway.budget.spent_usd

    def estimate_usd(self, characters: int = 2 * MAX_CHARACTERS) -> float:
        """Return the likely cost of one prompt. By default, that of a very large commit."""
        price = self._gateway.prices.of(self.model) or self._gateway.prices.of(_DEFAULT_MODEL)
        assert price
        tokens = characters / _CHARACTERS_PER_TOKEN + _OVERHEAD_TOKENS
        return (tokens * price.input * 1.25 + _ANSWER_TOKENS * price.output) / 1e6

    async def write(self, change: Change, names: Sequence[NeededName]) -> Wording | None:
        """Return the model's wording. Warn and return None if it failed or would cost too much."""
        commit, system = change.candidate.id, prompt("writer-system")
        key = digest([commit, [file.path for file in change.source], self.model, system])
        cached = folders.cache("mined-prompts") / f"{key}.json"
        request = None
        with suppress(OSError, ValidationError):
            request = _Request.model_validate_json(cached.read_bytes())
        if request is None:
            try:
                request = await self._ask(commit, system, _describe(change, names))
            except ModelError as error:
                message = f"The prompt of {commit[:10]} is its message. {error}"
                log.warning("prompt_not_written", message=message, commit=commit)
                return None
            cached.write_text(request.model_dump_json(), encoding="utf-8")
        return Wording(request.prompt, request.brief, by_model=True)

    async def close(self) -> None:
        await self._gateway.close()

    async def _ask(self, commit: str, system: str, text: str) -> _Request:
        estimate, limit = self.estimate_usd(len(text)), self._gateway.budget.limit_usd
        while limit and self.spent_usd + sum(self._unanswered.values()) + estimate > limit:
            if not self._unanswered:
                raise ModelError(f"A better one might pass the --max-cost of ${limit:g}.")
            await next(iter(self._unanswered)).wait()  # It may cost less than its estimate.
        ledger = Ledger(folders.cache("mined-prompts") / f"{commit}.ledger.jsonl")
        agent = Agent(self._gateway, self.model, Caller(agent="writer"), ledger)
        ended = asyncio.Event()
        self._unanswered[ended] = estimate
        try:
            return _Request.model_validate(
                await agent.ask(system, text, _Request.model_json_schema())
            )
        except ValidationError:
            raise ModelError("The model gave no usable answer.") from None
        finally:
            del self._unanswered[ended]
            ended.set()


def _describe(change: Change, names: Sequence[NeededName]) -> str:
    diffs = (
        difflib.unified_diff(
            file.before.split("\n"), file.after.split("\n"), file.path, file.path, lineterm=""
        )
        for file in change.source
    )
    return prompt(
        "writer",
        mark=secrets.token_hex(8),
        message=change.candidate.message[:MAX_CHARACTERS],
        solution="\n".join(line for diff in diffs for line in diff)[:MAX_CHARACTERS],
        tests=change.added_tests[:MAX_CHARACTERS],
        names=[name.description for name in names],
    )
