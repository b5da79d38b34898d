"""A reply's `usage`: what it counts, and what that costs. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ConfigDict, NonNegativeInt, ValidationError

from orchestrator.base_schema import BaseSchema
from orchestrator.config.models import Price

__all__ = ["Part", "Usage", "billed_parts"]

_CACHE_WRITE_FACTOR = 1.25
_ONE_HOUR_CACHE_SURCHARGE = 0.6
_LONG_PROMPT_TOKENS = 100_000
_REGIONAL_FACTOR = 1.1
_WEB_SEARCH_USD = 0.01
_ANSWERS = ("message", "fallback_message")
"""The types of iteration that write the reply itself, unlike an advisor or a compaction."""


class Usage(BaseSchema):
    input: NonNegativeInt = 0
    output: NonNegativeInt = 0
    cache_read: NonNegativeInt = 0
    cache_write: NonNegativeInt = 0
    cache_write_1h: NonNegativeInt = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    web_searches: NonNegativeInt = 0
    fast: bool = False
    us_only: bool = False
    regional: bool = False
    """Whether a cloud charged its higher price for keeping the request within some regions."""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output

    @property
    def cloud_factor(self) -> float:
        """The factor on the price that only bench knows of. Claude Code's own costs lack it."""
        return _REGIONAL_FACTOR if self.regional and not self.us_only else 1

    def cost_usd(self, price: Price | None) -> float | None:
        """Return the cost, or None if the price is unknown."""
        if price is None:
            return None if self.total else 0.0
        write = (
            price.input * _CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
        )
        written = self.cache_write + self.cache_write_1h * _ONE_HOUR_CACHE_SURCHARGE
        micro_usd = self.input * price.input + written * write + self.output * price.output
        micro_usd += self.cache_read * price.cache_read
        if self.prompt > _LONG_PROMPT_TOKENS:
            micro_usd *= price.long_prompt_factor
        if self.fast:
            micro_usd *= price.fast_factor
        if self.us_only or self.regional:
            micro_usd *= _REGIONAL_FACTOR
        return micro_usd / 1e6 + self.web_searches * _WEB_SEARCH_USD


class Part(NamedTuple):
    """A part of a reply that is billed by itself. Most replies have only one."""

    usage: Usage | None
    """None if the counts cannot be read."""
    model: str | None = None
    """None for the model that the reply names."""
    kind: str = "message"

    @property
    def is_answer(self) -> bool:
        return self.kind in _ANSWERS


class _Reported(BaseSchema):
    """The Messages API's `usage`, or one of its `iterations`."""

    model_config = ConfigDict(extra="ignore")

    type: str = "message"
    model: str | None = None
    input_tokens: int
    output_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: dict[str, Any] | None = None
    server_tool_use: dict[str, Any] | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[_Reported] | None = None


def billed_parts(usage: Mapping[str, Any]) -> list[Part]:
    """Return the parts that a reply is billed for, the one that ends the reply last."""
    try:
        whole = _Reported.model_validate(usage)
        answers = [each for each in whole.iterations or () if each.type in _ANSWERS]
        others = [each for each in whole.iterations or () if each.type not in _ANSWERS]
        # The reply's own counts are those of its answer, and leave every other iteration out.
        *earlier, last = [*others, *(answers if len(answers) > 1 else [whole])]
        searches = (whole.server_tool_use or {}).get("web_search_requests")
        return [*(_part(each, whole) for each in earlier), _part(last, whole, searches)]
    except ValidationError:
        return [Part(None)]


def _part(counts: _Reported, whole: _Reported, web_searches: Any = None) -> Part:
    usage = Usage(
        input=counts.input_tokens,
        output=counts.output_tokens,
        cache_read=counts.cache_read_input_tokens or 0,
        cache_write=counts.cache_creation_input_tokens or 0,
        cache_write_1h=(counts.cache_creation or {}).get("ephemeral_1h_input_tokens") or 0,
        web_searches=web_searches or 0,
        # An advisor is another model, to which the request's speed does not apply.
        fast=whole.speed == "fast" and counts.type != "advisor_message",
        us_only=whole.inference_geo == "us",
    )
    return Part(usage, counts.model, counts.type)
