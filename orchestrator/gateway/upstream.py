"""Upstreams answer the gateway's requests: the model service, or the scripted model."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential

__all__ = ["Caller", "ModelService", "Request", "Response", "Upstream", "error_body"]

DEFAULT_URL = "https://api.anthropic.com"


@dataclass(frozen=True)
class Caller:
    """Identifies who sends a request. None of these fields is sent to the model service."""

    workflow: str = ""
    task: str = ""
    repeat: int = 0
    phase: str = ""
    agent: str = "worker"


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str]
    """The names are in lower case."""
    body: bytes
    parsed: dict[str, Any]
    caller: Caller


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Upstream(Protocol):
    """A source of model replies."""

    credential: Credential
    host: str | None
    """The endpoint's host, with its port if one is given. None for the scripted model."""

    def send(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Send a request. A network failure raises `ConnectionError`."""

    def serves(self, caller: Caller) -> bool:
        """Tell whether this upstream can answer the caller. A script may have no rule for it."""

    async def close(self) -> None: ...


def error_body(kind: str, message: str) -> bytes:
    """Return the body of an error in the Messages API's format."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


class ModelService:
    """The Messages API, with the endpoint and the credential taken from the environment."""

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

    def serves(self, caller: Caller) -> bool:
        return True

    async def close(self) -> None:
        await self._session.close()
