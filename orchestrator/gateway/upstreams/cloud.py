"""What the clouds' upstreams share: Claude Code's mode, and a credential that is renewed."""

from __future__ import annotations

import asyncio
import importlib
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, Protocol
from urllib.parse import urlsplit

import requests
from structlog import get_logger
from yarl import URL

from orchestrator.config.models import ALIASES
from orchestrator.config.providers import PROVIDER_NAMES, Provider, pin_variable
from orchestrator.errors import ConfigError, CredentialError
from orchestrator.gateway.credential import Credential
from orchestrator.gateway.outgoing import NetworkSetupError, Outgoing, login_refused
from orchestrator.gateway.upstreams.base import (
    ClientSetup,
    Request,
    Response,
    Upstream,
    chunks_of,
    endpoint_settings,
)

__all__ = [
    "CloudUpstream",
    "Signer",
    "TokenSession",
    "install_command",
    "place_name",
    "require_library",
]

_PINNED_ALIASES = ("fable", "haiku", "opus", "sonnet")

log = get_logger(__name__)


class TokenSession(requests.Session):
    """The session with which a library fetches tokens, by the same way as the model's requests."""

    def __init__(self, outgoing: Outgoing) -> None:
        super().__init__()
        self.trust_env, self.adapters = False, outgoing.blocking_session().adapters
        self.got_no_answer = False
        """Whether the last request met an outage. The libraries' errors do not always tell."""
        self.was_local = False
        """Whether the last request was for the token service that only a cloud machine has."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        self.got_no_answer, self.was_local = True, str(request.url).startswith("http:")
        response = super().send(request, **options)
        self.got_no_answer = response.status_code == 429 or response.status_code >= 500
        return response


class Signer(Protocol):
    """Authenticates requests through a cloud's own library. Its methods may block."""

    source: str
    """Where the credential comes from, for the user to read."""
    advice: str
    """What the user can do if there is no credential, or if it is refused."""
    http: TokenSession

    def sign(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        """Return the headers to add to a request. A credential that is due is renewed first."""

    def forget(self) -> None:
        """Drop the credential, so that the next request reads or fetches it anew."""


class CloudUpstream(Upstream):
    """The base of the clouds' upstreams.

    Args:
        url: The endpoint's base.
        credential: A key or token from the environment, or else a signer.
        variables: The settings that Claude Code needs for this cloud, besides its flag.
    """

    provider: Provider
    url_variable: str
    placeholder_variable = "ANTHROPIC_AUTH_TOKEN"

    def __init__(
        self,
        environment: Mapping[str, str],
        outgoing: Outgoing,
        url: str,
        credential: Credential | Signer,
        variables: Mapping[str, str],
    ) -> None:
        outgoing.network.proxy_for(url)  # A wrong proxy is refused before any run.
        self.host = urlsplit(url).netloc.rpartition("@")[2].lower()
        self._signer = None if isinstance(credential, Credential) else credential
        if isinstance(credential, Credential):
            self.credential = credential
        else:
            self.credential = Credential({}, credential.source, advice=credential.advice)
        self._url, self._outgoing = url, outgoing
        self._has_signed = False
        # One thread lets one request renew the credential while the others wait for the result.
        self._signing = ThreadPoolExecutor(1, "signer")
        self._variables = {f"CLAUDE_CODE_USE_{self.provider.upper()}": "1", **variables}
        # On a cloud, the aliases in a subagent or a skill would otherwise mean older models.
        # Claude Code would also begin with a paid request for each, to see whether it is served.
        for alias in _PINNED_ALIASES:
            self._variables[pin_variable(alias)] = ALIASES[alias]
        self._variables |= endpoint_settings(environment)

    @abstractmethod
    def own_id(self, model: str) -> str:
        """Return the id under which a Claude Code in this cloud's mode finds a model."""

    def url_of(self, request: Request) -> str:
        return self._url + request.path

    def placeholder(self) -> Credential:
        return Credential({self.placeholder_variable: ""}).placeholder()

    def client_setup(self, model: str) -> ClientSetup:
        return ClientSetup(self.own_id(model), self.url_variable, self._variables)

    def usual_status(self, status: int, body: str) -> int:
        # A cloud says 503 when it has no capacity, and 408 when the model took too long.
        return {408: 500, 503: 529}.get(status, status)

    async def sign_in(self) -> str:
        try:
            await self.signed("POST", self._url, {}, b"")
        except ConnectionError as error:
            raise CredentialError(str(error)) from None
        return self.credential.source

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        async with self._send_once(request) as response:
            if self._signer is None or response.status not in (401, 403):
                yield response
                return
            body = b"".join([chunk async for chunk in response.chunks])
        if self.usual_status(response.status, body.decode(errors="replace")) != 401:
            yield Response(response.status, response.headers, chunks_of(body))
            return
        # A token can be revoked early, and a login tool can replace the file that held it.
        log.debug("credential_refused_once", provider=self.provider)
        await asyncio.wrap_future(self._signing.submit(self._signer.forget))
        async with self._send_once(request) as response:
            yield response

    async def close(self) -> None:
        self._signing.shutdown(wait=False, cancel_futures=True)
        await self._outgoing.close()

    async def signed(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        """Return a request's headers with the user's own and, last of all, the credential."""
        headers = self._outgoing.with_custom_headers(headers) | {"accept-encoding": "identity"}
        if (signer := self._signer) is None:
            return headers | self.credential.headers()
        try:
            added = await asyncio.wrap_future(
                self._signing.submit(signer.sign, method, url, headers, body)
            )
        except Exception as error:  # Each library has many errors, and lets others' through.
            raise self._explain(error, signer) from None
        self._has_signed = True
        self.credential = self.credential.obtained(signer.source, added)
        return headers | added

    @asynccontextmanager
    async def _send_once(self, request: Request) -> AsyncIterator[Response]:
        # A signature covers the path exactly as it is sent, so nothing may encode it anew.
        url = URL(self.url_of(request), encoded=True)
        headers = await self.signed("POST", str(url), request.headers, request.body)
        async with self._outgoing.request("POST", url, headers, request.body) as reply:
            yield Response(reply.status, reply.headers, reply.content.iter_any())

    def _explain(self, error: Exception, signer: Signer) -> ConnectionError | CredentialError:
        """Tell a token service that is out of reach, which is worth a retry, from a refusal."""
        said = self.credential.redact(" ".join(str(error).split()).encode()).decode()[:1500]
        cloud = PROVIDER_NAMES[self.provider]
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return NetworkSetupError(
                f"The certificate of the token service of {cloud} is not trusted. If your company"
                " has its own certificate authority, set NODE_EXTRA_CA_CERTS to that authority's"
                f" PEM file.\n{said}"
            )
        network = self._outgoing.network
        if "Tunnel connection failed: 407" in str(error) and (proxy := network.proxy("https")):
            return login_refused(proxy)
        # A library that searches for a credential asks the local service even where there is none.
        if signer.http.got_no_answer and (self._has_signed or not signer.http.was_local):
            return ConnectionError(f"The token service of {cloud} gave no answer: {said}")
        return CredentialError(f"No usable credential for {cloud}. {signer.advice}\n{said}")


def place_name(variable: str, value: str) -> str:
    """Return the name of a region or a resource, which becomes part of a host's name."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,63}", value.strip()):
        raise ConfigError(f"{variable} must be a name of letters, digits and dashes, and no more.")
    return value.strip().lower()  # A signature or a path with a capital in it would be refused.


def install_command(extra: str) -> str:
    return f"pip install 'claude-workflow-bench[{extra}]'"


def require_library(module: str, extra: str) -> None:
    """Refuse to go on if the library of one of bench's extras is not installed."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise CredentialError(
            f"Signing in to {PROVIDER_NAMES[extra]} needs a library that is not installed."
            f" Install it with: {install_command(extra)}"
        ) from error
