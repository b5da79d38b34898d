"""Chooses the model service by the variables that Claude Code itself reads."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Upstream

__all__ = ["choose_upstream"]


def choose_upstream(environment: Mapping[str, str]) -> Upstream:
    """Return the upstream that the environment asks for. No request is sent.

    Raises:
        ConfigError: If a setting or the provider's library is missing, or a setting is wrong.
        CredentialError: If there is no credential.
    """
    return AnthropicUpstream(environment)
