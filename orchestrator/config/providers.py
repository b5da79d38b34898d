"""The providers that serve Claude's models."""

from __future__ import annotations

from typing import Literal

__all__ = ["PROVIDER_NAMES", "Provider"]

Provider = Literal["anthropic", "bedrock", "mantle", "vertex", "foundry"]

PROVIDER_NAMES: dict[str, str] = {
    "anthropic": "the Claude API",
    "bedrock": "Amazon Bedrock",
    "mantle": "Amazon Bedrock Mantle",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
