"""The Claude API, or any endpoint that serves its Messages API."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from orchestrator.config.providers import Provider
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import Outgoing
from orchestrator.gateway.upstreams.base import Caller, Request, Response

__all__ = ["AnthropicUpstream"]

DEFAULT_URL = "https://api.anthropic.com"


class AnthropicUpstream:
    """The Messages API, with the endpoint and the credential taken from the environment."""

    provider: Provider | None = "anthropic"

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.credential = Credential.from_environment(environment)
        self._url = (environment.get("ANTHROPIC_BASE_URL", "").strip() or DEFAULT_URL).rstrip("/")
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ConfigError("ANTHROPIC_BASE_URL must look like https://HOST[:PORT][/PATH].")
        self.host: str | None = parts.netloc.rpartition("@")[2].lower()
        self._outgoing = Outgoing(environment)
        self._outgoing.network.proxy_for(self._url)  # A wrong proxy is refused before any run.

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        headers = self._outgoing.with_custom_headers(request.headers)
        headers |= {**self.credential.headers(), "accept-encoding": "identity"}
        async with self._outgoing.post(self._url + request.path, headers, request.body) as reply:
            yield Response(reply.status, reply.headers, reply.content.iter_any())

    async def sign_in(self) -> str:
        return " and ".join(self.credential.variables)

    def serves(self, caller: Caller) -> bool:
        return True

    async def close(self) -> None:
        await self._outgoing.close()
