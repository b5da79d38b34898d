"""Upstreams answer the gateway's requests: a model service, or the scripted model."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from orchestrator.config.providers import (
    PIN_VARIABLES,
    PROVIDER_NAMES,
    Provider,
    api_id,
    cloud_of,
    with_date,
)
from orchestrator.errors import ConfigError
from orchestrator.gateway.credential import Credential

__all__ = [
    "Caller",
    "ClientSetup",
    "Request",
    "Response",
    "Route",
    "Upstream",
    "api_model",
    "base_url",
    "chunks_of",
    "endpoint_settings",
    "error_body",
    "messages_route",
]


@dataclass(frozen=True)
class Caller:
    """Identifies who sends a request. None of these fields is sent to the model service."""

    workflow: str = ""
    task: str = ""
    repeat: int = 0
    phase: str = ""
    agent: str = "worker"


class Route(NamedTuple):
    """What a request's path says about it."""

    model: str | None = None
    """None if the body names the model."""
    counts_tokens: bool = False
    """Whether the request only counts tokens, which is free."""
    regional: bool = False
    """Whether a cloud keeps the request within some regions, for which it charges more."""


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str]
    """The names are in lower case."""
    body: bytes
    parsed: dict[str, Any]
    """The body as JSON. It has a `model` even where the provider takes that from the path."""
    caller: Caller
    route: Route = field(default_factory=Route)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


@dataclass(frozen=True)
class ClientSetup:
    """What a Claude Code is told, so that it speaks to the gateway as it would to the provider."""

    model: str
    url_variable: str = "ANTHROPIC_BASE_URL"
    """The variable that takes the gateway's URL."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Settings such as the provider's flag and the region. None of them is a secret."""

    def with_settings(self, environment: Mapping[str, str]) -> ClientSetup:
        """Return this set-up with the `endpoint_settings` of a task's `sandbox.env` on top."""
        return replace(self, variables={**self.variables, **endpoint_settings(environment)})


class Upstream(Protocol):
    """A source of model replies. The methods that have a body suit the Claude API."""

    provider: Provider | None
    """None for the scripted model."""
    host: str | None
    """The endpoint's host, with its port if one is given. None for the scripted model."""
    credential: Credential
    """The user's secrets, which are named in errors and kept out of them."""

    def send(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Send a request with the credential.

        Raises:
            ConnectionError: If the network failed.
            CredentialError: If the credential has run out and cannot be renewed.
        """

    async def close(self) -> None: ...

    async def sign_in(self) -> str:
        """Get the credential ready, and return where it comes from. No model is called.

        Raises:
            CredentialError: If the provider's library finds none, or is refused a token.
        """
        return self.credential.source

    def placeholder(self) -> Credential:
        """Return a new stand-in for the credential, which a Claude Code can be given."""
        return self.credential.placeholder()

    def client_setup(self, model: str) -> ClientSetup:
        """Return how to start a Claude Code that works with a model of the benchmark file.

        Raises:
            ConfigError: If only another provider can know that model.
        """
        return ClientSetup(model)

    def route(self, path: str) -> Route | None:
        """Read the path of a POST, still percent-encoded. None means that it is not served."""
        return messages_route(path)

    async def look_up(self, path: str) -> tuple[int, bytes] | None:
        """Return the status and body for a free GET. None means that it is not served."""
        return None

    def usual_status(self, status: int, body: str) -> int:
        """Return the status with which the Claude API reports the same error."""
        return status

    def serves(self, caller: Caller) -> bool:
        """Tell whether this upstream can answer the caller. A script may have no rule for it."""
        return True


def messages_route(path: str) -> Route | None:
    """Read a path of the Messages API."""
    routes = {"/v1/messages": Route(), "/v1/messages/count_tokens": Route(counts_tokens=True)}
    return routes.get(path)


def api_model(model: str, provider: Provider) -> str:
    """Return the Claude API's full id for a model that is to run on `provider`."""
    if cloud := cloud_of(api_id(model)):
        raise ConfigError(
            f"Only {PROVIDER_NAMES[cloud]} knows `{model}`, and this shell uses"
            f" {PROVIDER_NAMES[provider]}. Set CLAUDE_CODE_USE_{cloud.upper()}=1 and no other"
            " provider's flag, or name the model itself, as in `sonnet`."
        )
    return with_date(api_id(model))


def endpoint_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that fit Claude Code's requests to what an endpoint accepts."""
    names = f"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS|{PIN_VARIABLES}"
    given = {name: value.strip() for name, value in environment.items()}
    return {name: value for name, value in given.items() if value and re.fullmatch(names, name)}


def base_url(environment: Mapping[str, str], variable: str) -> str | None:
    """Return the URL in a variable without its final slash, or None if the variable is not set."""
    url = environment.get(variable, "").strip()
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if url and (not is_url or parts.username or len(url.split()) > 1):
        raise ConfigError(f"{variable} must look like https://HOST[:PORT][/PATH].")
    return url.rstrip("/") or None


async def chunks_of(*pieces: bytes) -> AsyncIterator[bytes]:
    """Yield a body that is already in memory."""
    for piece in pieces:
        yield piece


def error_body(kind: str, message: str) -> bytes:
    """Return the body of an error in the Messages API's format."""
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()
