"""Makes the gateway's HTTP requests, with the host's proxy, certificates and custom headers."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

import aiohttp
import requests
from requests.adapters import HTTPAdapter

from orchestrator.network import Network, Proxy

__all__ = ["NetworkSetupError", "Outgoing", "login_refused"]

_CERTIFICATE_ALERTS = (
    "CERTIFICATE_REQUIRED",
    "UNKNOWN_CA",
    "BAD_CERTIFICATE",
    "CERTIFICATE_EXPIRED",
)


class NetworkSetupError(ConnectionError):
    """A certificate or the proxy's login was refused, and would be refused again."""


class Outgoing:
    """The connections of one upstream.

    Raises:
        ConfigError: If a variable for certificates or headers is wrong.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.network = Network(environment)
        self._custom_headers = self.network.custom_headers
        self._tls = self.network.tls_context()

    def with_custom_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Add the user's headers to a model request's, with Claude Code's own precedence."""
        kept = {
            name: headers[name] for name in ("anthropic-beta", "authorization") if name in headers
        }
        return {**headers, **self._custom_headers, **kept}

    @asynccontextmanager
    async def request(
        self, method: str, url: Any, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request to a `str` or a `yarl.URL`. A network failure raises `ConnectionError`."""
        # aiohttp's `trust_env` would find the proxy too, and send along a password from ~/.netrc.
        proxy = self.network.proxy_for(str(url))
        login, is_tunnelled = proxy.headers if proxy else {}, str(url).lower().startswith("https:")
        try:
            async with self._session.request(
                method,
                url,
                data=body,
                headers=headers if is_tunnelled else {**headers, **login},
                allow_redirects=False,
                proxy=proxy.url if proxy else None,
                proxy_headers=login,
            ) as reply:
                if proxy and reply.status == 407:
                    raise login_refused(proxy)
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _explain(error, str(url), proxy) from None

    def blocking_session(self) -> requests.Session:
        """Return a session for libraries that renew tokens. It sends no custom headers."""
        session = requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter(self.network, self._tls))
        return session

    async def close(self) -> None:
        await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=600),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


class _Adapter(HTTPAdapter):
    """Gives `requests` the same proxy and certificates as the model's requests."""

    def __init__(self, network: Network, tls: ssl.SSLContext) -> None:
        self._network, self._tls = network, tls
        self._logins: dict[str, dict[str, str]] = {}
        super().__init__()

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        options["proxies"] = {}
        url = str(request.url)
        # Only a cloud machine's own token service speaks plain HTTP. A proxy cannot reach it, or
        # would answer with the identity of the proxy's machine.
        if url.startswith("https:") and (proxy := self._network.proxy_for(url)):
            self._logins[proxy.url] = proxy.headers
            options["proxies"] = {"all": proxy.url}
        return super().send(request, *args, **options)

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        return self._logins[proxy]

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": self._tls}


def _explain(error: Exception, url: str, proxy: Proxy | None) -> ConnectionError:
    """Return the error to raise. It quotes `str(error)`, since a repr can show the headers."""
    origin = "/".join(url.split("/")[:3])
    route = f"{origin} through the proxy in {proxy.variable}" if proxy else origin
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return NetworkSetupError(
            f"{route}: its certificate is not trusted ({reason}). If your company has its own"
            " certificate authority, set NODE_EXTRA_CA_CERTS to that authority's PEM file."
        )
    if any(f"ALERT_{alert}" in str(error) for alert in _CERTIFICATE_ALERTS):
        return NetworkSetupError(
            f"{route}: it wants a client certificate that it knows. Check CLAUDE_CODE_CLIENT_CERT"
            " and CLAUDE_CODE_CLIENT_KEY."
        )
    if proxy and isinstance(error, aiohttp.ClientHttpProxyError):
        if error.status == 407:
            return login_refused(proxy)
        return ConnectionError(f"{route}: the proxy answered {error.status} {error.message}.")
    return ConnectionError(f"{route}: {str(error) or 'timed out'}")


def login_refused(proxy: Proxy) -> NetworkSetupError:
    return NetworkSetupError(
        f"the proxy {proxy.url} answered 407, so it wants a login that it knows."
        f" Write {proxy.variable} as {proxy.scheme}://USER:PASSWORD@HOST:PORT."
    )
