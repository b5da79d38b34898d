"""The Claude API, or any endpoint that serves its Messages API."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from orchestrator.config.providers import Provider
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential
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
        # aiohttp's `trust_env` would find the proxy too, and send along a password from ~/.netrc.
        self._proxy = None if proxy_bypass(parts.hostname) else getproxies().get(parts.scheme)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=600),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        headers = {**request.headers, **self.credential.headers(), "accept-encoding": "identity"}
        try:
            async with self._session.post(
                self._url + request.path,
                data=request.body,
                headers=headers,
                allow_redirects=False,
                proxy=self._proxy,
            ) as reply:
                yield Response(reply.status, reply.headers, reply.content.iter_any())
        except (aiohttp.ClientError, TimeoutError) as error:
            # Some of aiohttp's errors show the request's headers in their repr, never in their str.
            raise ConnectionError(f"{self._url}: {str(error) or 'timed out'}") from None

    async def sign_in(self) -> str:
        return " and ".join(self.credential.variables)

    def serves(self, caller: Caller) -> bool:
        return True

    async def close(self) -> None:
        await self._session.close()
