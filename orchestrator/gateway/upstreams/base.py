"""Upstreams answer the gateway's requests: the model service, or the scripted model."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from orchestrator.config.providers import Provider
from orchestrator.gateway.credential import Credential

__all__ = ["Caller", "Request", "Response", "Upstream", "error_body"]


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

    provider: Provider | None
    """None for the scripted model."""
    credential: Credential
    host: str | None
    """The endpoint's host, with its port if one is given. None for the scripted model."""

    async def sign_in(self) -> str:
        """Get the credential ready, and return where it comes from. No model is called.

        Raises:
            CredentialError: If the provider's library finds none, or is refused a token.
        """

    def send(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Send a request. A network failure raises `ConnectionError`."""

    def serves(self, caller: Caller) -> bool:
        """Tell whether this upstream can answer the caller. A script may have no rule for it."""

    async def close(self) -> None: ...


def error_body(kind: str, message: str) -> bytes:
    """Return the body of an error in the Messages API's format."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()
