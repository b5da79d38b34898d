"""Microsoft Foundry."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from typing import Any

from orchestrator.config.models import without_date
from orchestrator.config.providers import cloud_of, is_on
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.base import api_model, base_url
from orchestrator.gateway.upstreams.cloud import (
    CloudUpstream,
    Signer,
    TokenSession,
    place_name,
    require_library,
)

__all__ = ["FoundryUpstream"]

_RESOURCE = "ANTHROPIC_FOUNDRY_RESOURCE"
_API_KEY = "ANTHROPIC_FOUNDRY_API_KEY"
_SCOPE = "https://cognitiveservices.azure.com/.default"
_RENEW_SECONDS = 300
"""A token is renewed when it has less than this time left."""


class FoundryUpstream(CloudUpstream):
    """Foundry has the Claude API's paths and streams. A request's `model` names a deployment."""

    provider = "foundry"
    url_variable = "ANTHROPIC_FOUNDRY_BASE_URL"
    placeholder_variable = _API_KEY

    def __init__(self, environment: Mapping[str, str]) -> None:
        url = base_url(environment, self.url_variable) or _resource_url(environment)
        outgoing = Outgoing(environment)
        super().__init__(environment, outgoing, url, _credential(environment, outgoing), {})

    def own_id(self, model: str) -> str:
        # By default, a deployment is named after its model, without the date.
        return without_date(api_model(model, self.provider)) if cloud_of(model) else model


def _resource_url(environment: Mapping[str, str]) -> str:
    if not environment.get(_RESOURCE, "").strip():
        raise ConfigError(f"Set {_RESOURCE} to the name of your Foundry resource.")
    resource = place_name(_RESOURCE, environment[_RESOURCE])
    return f"https://{resource}.services.ai.azure.com/anthropic"


def _credential(environment: Mapping[str, str], outgoing: Outgoing) -> Credential | Signer:
    if given := Credential.first_of(environment, "ANTHROPIC_FOUNDRY_AUTH_TOKEN", _API_KEY):
        return given
    if is_on(environment, "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"):
        return Credential({})
    require_library("azure.identity", "foundry")
    return _AzureSigner(outgoing)


class _AzureSigner:
    """Adds a Microsoft Entra token from azure-identity's default chain."""

    source = "Azure's default credential"
    advice = f"Run `az login`, or set {_API_KEY}."

    def __init__(self, outgoing: Outgoing) -> None:
        self.http = TokenSession(outgoing)
        self._chain: Any = None
        self._token: Any = None
        # Without a handler, the library would print each error that bench is about to report.
        logging.getLogger("azure").addHandler(logging.NullHandler())

    def sign(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        from azure.core.pipeline.transport import RequestsTransport
        from azure.identity import DefaultAzureCredential

        if self._chain is None:
            transport = RequestsTransport(session=self.http, session_owner=False)
            self._chain = DefaultAzureCredential(transport=transport)
        # The library keeps no token from `az`, and would start that program for every request.
        if self._token is None or self._token.expires_on - time.time() < _RENEW_SECONDS:
            self._token = self._chain.get_token(_SCOPE)
        return {"authorization": f"Bearer {self._token.token}"}

    def forget(self) -> None:
        self._chain = self._token = None
