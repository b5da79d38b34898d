"""The providers that serve Claude's models, and how each writes a model's id."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal

__all__ = [
    "CLOUDS",
    "PIN_VARIABLES",
    "PROVIDER_NAMES",
    "Provider",
    "api_id",
    "chosen_cloud",
    "cloud_of",
    "is_on",
    "pin_variable",
    "pinned_model",
    "with_date",
]

Provider = Literal["anthropic", "bedrock", "mantle", "vertex", "foundry"]

PROVIDER_NAMES: dict[str, str] = {
    "anthropic": "the Claude API",
    "bedrock": "Amazon Bedrock",
    "mantle": "Amazon Bedrock Mantle",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
CLOUDS: tuple[Provider, ...] = ("bedrock", "foundry", "mantle", "vertex")
"""As in Claude Code, the first whose flag is on wins."""

PIN_VARIABLES = r"ANTHROPIC_DEFAULT_[A-Z]+_MODEL(_SUPPORTED_CAPABILITIES)?"
"""The pattern of the variables that name the model behind an alias, and say what it can do."""

_DATES = {
    "claude-3-5-haiku": "20241022",
    "claude-3-5-sonnet": "20241022",
    "claude-3-7-sonnet": "20250219",
    "claude-haiku-4-5": "20251001",
    "claude-opus-4": "20250514",
    "claude-opus-4-1": "20250805",
    "claude-opus-4-5": "20251101",
    "claude-sonnet-4": "20250514",
    "claude-sonnet-4-5": "20250929",
}
"""The models whose full ids have a date. Later models have none."""


def is_on(environment: Mapping[str, str], flag: str) -> bool:
    """Read a flag as Claude Code does."""
    return environment.get(flag, "").strip().lower() in ("1", "true", "yes", "on")


def chosen_cloud(environment: Mapping[str, str]) -> Provider | None:
    return next((c for c in CLOUDS if is_on(environment, f"CLAUDE_CODE_USE_{c.upper()}")), None)


def pin_variable(alias: str) -> str:
    """Return the variable in which Claude Code finds the model behind an alias."""
    return f"ANTHROPIC_DEFAULT_{'OPUS' if alias == 'default' else alias.upper()}_MODEL"


def pinned_model(model: str, environment: Mapping[str, str]) -> str | None:
    """Return what an alias stands for in a shell that is set up for a cloud, if the shell says."""
    alias, bracket, context = model.partition("[")
    pinned = environment.get(pin_variable(alias.lower()), "").strip()
    if not (pinned and chosen_cloud(environment)):
        return None
    return pinned if "[" in pinned else pinned + bracket + context


def cloud_of(model_id: str) -> Provider | None:
    """Return the cloud whose form an id has. Foundry's deployments have no form of their own."""
    if re.search(r"@(\d{8}|latest|default)|publishers/anthropic/", model_id):
        return "vertex"
    if re.search(r"(^|[./])anthropic\.claude|^arn:aws[\w-]*:bedrock:", model_id):
        return "bedrock"
    return None


def api_id(model_id: str) -> str:
    """Return the Claude API's id for a cloud's id. Any other id is returned as it is.

    So is the ARN of an application inference profile, which does not reveal its model.
    """
    name, bracket, context = model_id.partition("[")
    unversioned = re.sub(r"-v\d+(:\w+)*(?=@|$)", "", name)
    found = re.search(r"(?:^|anthropic\.|/)(claude-[\w-]+(@\d{8})?)(@\w+)?$", unversioned)
    if not (found and cloud_of(name)):
        return model_id
    return found[1].replace("@", "-") + bracket + context


def with_date(model_id: str) -> str:
    """Return an id of the Claude API in full. Claude Code finds a cloud's id only for that form."""
    name, bracket, context = model_id.partition("[")
    short = re.sub(r"-(0|latest)$", "", name)
    return f"{short}-{_DATES[short]}{bracket}{context}" if short in _DATES else model_id
