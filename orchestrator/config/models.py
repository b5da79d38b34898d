"""What the pinned Claude Code knows about models: aliases, prices and retirements.

Tests compare the aliases and prices with that Claude Code's own figures.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

__all__ = [
    "ALIASES",
    "CLAUDE_CODE_VERSION",
    "PRICES",
    "VARYING_ALIASES",
    "Price",
    "Prices",
    "other_provider",
    "own_price",
    "possible_models",
    "resolve",
    "retirement",
    "same_model",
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
        other = other_provider(model_id)
        name = other[1] if other else model_id.rpartition("/")[2]
        return _family(name.lower().replace(".", "-"))

    return plain(first) == plain(second)


def other_provider(model: str) -> tuple[str, str] | None:
    """Return the cloud that an id belongs to, if any, and the Claude API's name for the model."""
    if re.search(r"@(\d{8}|latest|default)|publishers/anthropic/", model):
        provider = "Google Vertex AI"
    elif re.search(r"(^|[./])anthropic\.claude|^arn:aws[\w-]*:bedrock:", model):
        provider = "Amazon Bedrock"
    else:
        return None
    found = re.search(r"claude-[\w-]+(@\d{8})?", re.sub(r"-v\d+(:\d+)?", "", model))
    return provider, found[0].replace("@", "-") if found else "sonnet"


def _family(model_id: str) -> str:
    """Return an id without its date and context size."""
    return re.sub(r"(-0|-\d{8}|-latest)?(\[\w+\])?$", "", model_id, count=1)


@dataclass(frozen=True)
class Prices:
    """The price table. A user's own prices override the list prices."""

    own: Mapping[str, Price] = field(default_factory=dict)

    def of(self, model_id: str) -> Price | None:
        table = PRICES | {resolve(name): price for name, price in self.own.items()}
        names = (model_id, model_id.partition("[")[0], _family(model_id))
        return next((table[name] for name in names if name in table), None)

    def covers(self, model: str) -> bool:
        """Tell whether every request that is made under this id or alias has a price."""
        return all(self.of(each) for each in possible_models(model))


def own_price(
    input: float, output: float, cache_read: float | None, cache_write: float | None
) -> Price:
    """Return a user's price. By default, reading the cache costs a tenth of `input`."""
    read = input / 10 if cache_read is None else cache_read
    return Price(input, output, read, cache_write=cache_write)


def retirement(model_id: str) -> date | None:
    """Return the day that a model leaves the service, if one is set."""
    return _RETIREMENTS.get(_family(model_id))
