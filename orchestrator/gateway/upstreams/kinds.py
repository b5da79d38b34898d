"""Chooses the model service by the variables that Claude Code itself reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from orchestrator.config.providers import chosen_cloud, is_on
from orchestrator.errors import ConfigError
from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Upstream
from orchestrator.gateway.upstreams.bedrock import BedrockUpstream
from orchestrator.gateway.upstreams.foundry import FoundryUpstream
from orchestrator.gateway.upstreams.mantle import MantleUpstream
from orchestrator.gateway.upstreams.vertex import VertexUpstream

__all__ = ["UPSTREAMS", "choose_upstream"]

UPSTREAMS: dict[str, Callable[[Mapping[str, str]], Upstream]] = {
    "anthropic": AnthropicUpstream,
    "bedrock": BedrockUpstream,
    "foundry": FoundryUpstream,
    "mantle": MantleUpstream,
    "vertex": VertexUpstream,
}

_UNSUPPORTED_FLAGS = ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD")


def choose_upstream(environment: Mapping[str, str]) -> Upstream:
    """Return the upstream that the environment asks for. No request is sent.

    Raises:
        ConfigError: If a setting is missing or wrong.
        CredentialError: If there is no credential, or the library that would find it is missing.
    """
    for flag in _UNSUPPORTED_FLAGS:
        if is_on(environment, flag):
            raise ConfigError(f"{flag} chooses a provider that bench does not serve. Unset it.")
    return UPSTREAMS[chosen_cloud(environment) or "anthropic"](environment)
