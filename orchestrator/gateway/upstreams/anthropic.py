"""The Claude API, or any endpoint that serves its Messages API."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from orchestrator.config.providers import Provider, cloud_of
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.base import (
    ClientSetup,
    Request,
    Response,
    Upstream,
    api_model,
    base_url,
    endpoint_settings,
)

__all__ = ["AnthropicUpstream"]

DEFAULT_URL = "https://api.anthropic.com"


class AnthropicUpstream(Upstream):
    """The Messages API, with the endpoint and the credential taken from the environment."""

    provider: Provider | None = "anthropic"

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.credential = Credential.from_environment(environment)
        self._url = base_url(environment, "ANTHROPIC_BASE_URL") or DEFAULT_URL
        self.host: str | None = urlsplit(self._url).netloc.rpartition("@")[2].lower()
        # The Claude API needs none of these, so there they would only be the operator's taste.
        self._settings = endpoint_settings(environment) if self._url != DEFAULT_URL else {}
        self._outgoing = Outgoing(environment)
        self._outgoing.network.proxy_for(self._url)  # A wrong proxy is refused before any run.

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        headers = self._outgoing.with_custom_headers(
            {**request.headers, **self.credential.headers()}
        )
        headers["accept-encoding"] = "identity"
        url = self._url + request.path
        async with self._outgoing.request("POST", url, headers, request.body) as reply:
            yield Response(reply.status, reply.headers, reply.content.iter_any())

    def client_setup(self, model: str) -> ClientSetup:
        # A company's gateway may well go by a cloud's ids, so only the Claude API gets its own.
        is_foreign = cloud_of(model) and self._url == DEFAULT_URL
        name = api_model(model, "anthropic") if is_foreign else model
        return ClientSetup(name, variables=self._settings)

    async def close(self) -> None:
        await self._outgoing.close()
