"""What the pinned Claude Code knows about models: aliases, prices and retirements.

Tests compare the aliases and prices with that Claude Code's own figures.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from orchestrator.config.providers import Provider, api_id

__all__ = [
    "ALIASES",
    "CLAUDE_CODE_VERSION",
    "PRICES",
    "VARYING_ALIASES",
    "Price",
    "Prices",
    "own_price",
    "possible_models",
    "resolve",
    "retirement",
    "same_model",
    "without_date",
]

CLAUDE_CODE_VERSION = "2.1.358"

ALIASES = {
    "default": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
    "haiku": "claude-haiku-5-5",
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
}

VARYING_ALIASES = {"best": ("fable", "opus"), "opusplan": ("opus", "sonnet")}
"""Aliases for which Claude Code chooses a model as it goes. They are passed on unresolved."""


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt_factor: float = 1
    """The factor on every price for a prompt of over 100,000 tokens."""
    cache_write: float | None = None
    """The price of writing to the five-minute cache, if it is not the usual 1.25 times `input`."""
    fast_factor: float = 2
    """The factor on every price for a reply in fast mode."""


PRICES = {
    f"claude-{name}": price
    for names, price in {
        "3-5-haiku": Price(0.8, 4, 0.08),
        "haiku-4-5": Price(1, 5, 0.1),
        "haiku-5-5": Price(0.1, 0.5, 0.01, long_prompt_factor=5),
        "3-5-sonnet 3-7-sonnet sonnet-4 sonnet-4-5 sonnet-4-6": Price(3, 15, 0.3),
        "sonnet-5": Price(2, 10, 0.2),
        "sonnet-5-5 sonnet-5-6": Price(2, 10, 0.1),
        "opus-4 opus-4-1": Price(15, 75, 1.5),
        "opus-4-5 opus-4-8 opus-5": Price(5, 25, 0.5),
        "opus-4-6 opus-4-7": Price(5, 25, 0.5, fast_factor=6),
        "opus-5-5 opus-5-6": Price(4, 20, 0.2),
        "fable-5 mythos-5": Price(10, 50, 1),
        "fable-5-1 mythos-5-1": Price(10, 50, 0.25),
        "fable-5-2 mythos-5-2": Price(8, 40, 0.2),
    }.items()
    for name in names.split()
}

_BEFORE_REGIONAL_PRICES = re.compile(r"claude-(3-.*|sonnet-4|opus-4|opus-4-1)")

_RETIREMENTS = {
    "claude-3-opus": date(2026, 1, 5),
    "claude-3-5-haiku": date(2026, 2, 19),
    "claude-3-5-sonnet": date(2025, 10, 28),
    "claude-3-7-sonnet": date(2026, 2, 19),
    "claude-opus-4": date(2026, 6, 15),
    "claude-opus-4-1": date(2026, 8, 5),
    "claude-opus-4-5": date(2027, 1, 22),
    "claude-sonnet-4": date(2026, 6, 15),
    "claude-sonnet-4-5": date(2026, 11, 30),
}


def resolve(model: str) -> str:
    """Return the id behind an alias such as `sonnet` or `sonnet[1m]`, or the id itself."""
    name, bracket, rest = model.partition("[")
    return ALIASES.get(name.lower(), name) + bracket + rest


def possible_models(model: str) -> list[str]:
    """Return the ids that Claude Code may ask for when it is given this model."""
    choices = VARYING_ALIASES.get(model.partition("[")[0].lower(), (model,))
    return [resolve(choice) for choice in choices]


def same_model(first: str, second: str) -> bool:
    """Tell whether two ids name one model, whatever date or gateway's prefix they carry."""

    def plain(model_id: str) -> str:
        name = api_id(model_id).rpartition("/")[2]
        return _family(name.lower().replace(".", "-"))

    return plain(first) == plain(second)


def without_date(model_id: str) -> str:
    """Return an id without its date. A context size such as `[1m]` stays."""
    return re.sub(r"(-0|-\d{8}|-latest)(?=\[|$)", "", model_id, count=1)


def _family(model_id: str) -> str:
    """Return the Claude API's id for a model, without its date and context size."""
    return without_date(api_id(model_id)).partition("[")[0]


@dataclass(frozen=True)
class Prices:
    """The price table. A user's own prices override the list prices."""

    own: Mapping[str, Price] = field(default_factory=dict)
    cloud: Provider | None = None
    """The cloud that the shell chooses."""

    def of(self, model_id: str) -> Price | None:
        table = PRICES | {resolve(name): price for name, price in self.own.items()}
        bare = model_id.partition("[")[0]
        names = (model_id, bare, api_id(bare), _family(model_id))
        return next((table[name] for name in names if name in table), None)

    def rises_in_a_region(self, model_id: str) -> bool:
        """Tell whether a cloud's regional endpoints cost more. A user's own price is final."""
        listed = PRICES.get(_family(model_id))
        is_listed = listed is not None and self.of(model_id) is listed
        return is_listed and not _BEFORE_REGIONAL_PRICES.fullmatch(_family(model_id))

    def covers(self, model: str) -> bool:
        """Tell whether every request that is made under this id or alias has a price."""
        return all(self.of(each) or self.is_deployment(each) for each in possible_models(model))

    def is_deployment(self, name: str) -> bool:
        """Tell whether a cloud's user chose this name. Each reply then names the model to price."""
        return name.startswith("arn:") or (
            self.cloud == "foundry" and not name.startswith("claude-")
        )


def own_price(
    input: float, output: float, cache_read: float | None, cache_write: float | None
) -> Price:
    """Return a user's price. By default, reading the cache costs a tenth of `input`."""
    read = input / 10 if cache_read is None else cache_read
    return Price(input, output, read, cache_write=cache_write)


def retirement(model_id: str) -> date | None:
    """Return the day that a model leaves the Claude API, if one is set."""
    return _RETIREMENTS.get(_family(model_id))
