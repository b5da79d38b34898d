"""The host's proxy, certificates and custom headers, read from Claude Code's own variables."""

from __future__ import annotations

import re
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

import certifi
import truststore
from structlog import get_logger

from orchestrator.errors import ConfigError
from sandbox.contract import CERTIFICATE_VARIABLES

__all__ = ["Network", "Proxy"]

_EXTRA_AUTHORITIES = "NODE_EXTRA_CA_CERTS"
_CLIENT_CERTIFICATE = "CLAUDE_CODE_CLIENT_CERT"
_CLIENT_KEY = "CLAUDE_CODE_CLIENT_KEY"
_PASSPHRASE = "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]*-----END CERTIFICATE-----")
_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:([^\x00-\x08\x0a-\x1f\x7f]*)", re.ASCII)

log = get_logger(__name__)


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy. Its login is kept apart from its URL, since libraries put URLs into errors."""

    variable: str
    scheme: str
    host: str
    port: int
    login: bytes | None = field(repr=False)

    @classmethod
    def parse(cls, variable: str, text: str) -> Proxy:
        url = text if "://" in text else f"http://{text}"
        with suppress(ValueError):
            parts = urlsplit(url)
            is_whole = parts.hostname and "@" not in parts.path + parts.query + parts.fragment
            if parts.scheme in ("http", "https") and is_whole:
                port = parts.port or (443 if parts.scheme == "https" else 80)
                login = f"{parts.username}:{parts.password or ''}" if parts.username else None
                decoded = unquote_to_bytes(login) if login else None
                return cls(variable, parts.scheme, str(parts.hostname), port, decoded)
        raise ConfigError(
            f"{variable} must look like http://[USER:PASSWORD@]HOST:PORT, with characters such as"
            " / and # in the password percent-encoded. SOCKS proxies are not supported."
        )

    @property
    def url(self) -> str:
        """The proxy's address, without the login."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    @property
    def url_with_login(self) -> str:
        """The proxy as other programs take it from a variable."""
        login = f"{quote(self.login, safe=':')}@" if self.login else ""
        return self.url.replace("://", f"://{login}")

    @property
    def headers(self) -> dict[str, str]:
        """The header that logs in to the proxy, if there is a login."""
        if self.login is None:
            return {}
        return {"Proxy-Authorization": f"Basic {b64encode(self.login).decode()}"}


@dataclass(frozen=True)
class Network:
    """Says how the host reaches other machines. A wrong setting raises `ConfigError` when used."""

    environment: Mapping[str, str] = field(repr=False)

    def proxy_for(self, url: str) -> Proxy | None:
        """Return the proxy that leads to a URL, or None if the URL is reached directly."""
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if any(_exempts(entry, parts.hostname or "", port) for entry in self.exempt_hosts):
            return None
        return self.proxy(parts.scheme)

    def proxy(self, scheme: str) -> Proxy | None:
        """Return the proxy for `http` or `https`, whichever hosts are exempt from it."""
        variable = self.proxy_variable(scheme)
        return Proxy.parse(variable, self._get(variable)) if variable else None

    def proxy_variable(self, scheme: str) -> str | None:
        """Return the variable that names the proxy. Either scheme's stands in for the other's."""
        names = (f"{scheme}_proxy", "https_proxy", "http_proxy")
        return next((n for name in names for n in (name, name.upper()) if self._get(n)), None)

    @property
    def exempt_hosts(self) -> list[str]:
        """The entries of `NO_PROXY`, which commas or spaces separate."""
        return (self._get("no_proxy") or self._get("NO_PROXY")).lower().replace(",", " ").split()

    @property
    def custom_headers(self) -> dict[str, str]:
        """The headers to add to each model request, with their names in lower case."""
        headers = {}
        for number, line in enumerate(re.split(r"\r?\n", self._get(_HEADERS)), 1):
            if match := _HEADER.fullmatch(line):
                headers[match[1].lower()] = match[2].strip()
            elif line.strip():
                raise ConfigError(f"Line {number} of {_HEADERS} must look like `Name: value`.")
        return headers

    @property
    def is_customised(self) -> bool:
        """Whether a variable names a proxy or a file of authorities."""
        return bool(self.proxy_variable("https")) or any(map(self._get, CERTIFICATE_VARIABLES))

    @property
    def certificate_variables(self) -> list[str]:
        """The variables in use that name certificates."""
        names = ("SSL_CERT_FILE", "SSL_CERT_DIR", _EXTRA_AUTHORITIES, _CLIENT_CERTIFICATE)
        return [name for name in names if self._get(name)]

    def tls_context(self) -> ssl.SSLContext:
        """Return a context that trusts what Claude Code trusts, with the client certificate."""
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(certifi.where())
        try:
            if extra := self.extra_authorities():
                context.load_verify_locations(cadata=extra)
        except ConfigError as error:  # Claude Code goes on too, as the file may not be needed.
            log.warning("certificates_ignored", message=f"{error} bench goes on without it.")
        self.load_client_certificate(context)
        return context

    def authorities(self) -> str:
        """Return the trusted authorities as PEM, for programs that take a file of them.

        A keychain is no file, so the authorities that only it holds are missing.
        """
        system = ssl.get_default_verify_paths().cafile or ""
        named = map(Path, [certifi.where(), system, *map(self._get, CERTIFICATE_VARIABLES)])
        files = {file.resolve() for file in named if file.is_file()}
        return "".join(sorted({each for file in files for each in _certificates_in(file)}))

    def extra_authorities(self) -> str:
        """Return the certificates in the file that `NODE_EXTRA_CA_CERTS` names, as PEM."""
        if not self._get(_EXTRA_AUTHORITIES):
            return ""
        path = self._file(_EXTRA_AUTHORITIES)
        found = "".join(_certificates_in(path))
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
        except (ValueError, ssl.SSLError) as error:
            raise ConfigError(
                f"{_EXTRA_AUTHORITIES} names {path}, which is no file of PEM certificates."
                " `openssl x509 -inform der -in FILE` converts a binary one."
            ) from error
        return found

    def load_client_certificate(self, context: ssl.SSLContext) -> None:
        """Add the client certificate to a context, if the variables name one."""
        if not (self._get(_CLIENT_CERTIFICATE) or self._get(_CLIENT_KEY)):
            return
        if not self._get(_CLIENT_CERTIFICATE):
            raise ConfigError(f"{_CLIENT_KEY} is set, so set {_CLIENT_CERTIFICATE} too.")
        certificate = self._file(_CLIENT_CERTIFICATE)
        key = self._file(_CLIENT_KEY) if self._get(_CLIENT_KEY) else None
        try:
            # Without a passphrase, even an empty one, OpenSSL would ask for it on the terminal.
            context.load_cert_chain(certificate, key, self.environment.get(_PASSPHRASE, ""))
        except ssl.SSLError as error:
            raise ConfigError(
                f"{_CLIENT_CERTIFICATE} and {_CLIENT_KEY} must name a certificate and its key, in"
                f" PEM form. An encrypted key needs the right {_PASSPHRASE}."
            ) from error

    def _file(self, variable: str) -> Path:
        path = Path(self._get(variable))
        try:
            path.open("rb").close()
        except OSError as error:
            raise ConfigError(f"{variable} names {path}: {error.strerror}.") from error
        return path

    def _get(self, variable: str) -> str:
        return self.environment.get(variable, "").strip()


def _certificates_in(file: Path) -> list[str]:
    """Return the certificates in a PEM file, without the keys and comments between them."""
    return [f"{found.decode()}\n" for found in _PEM.findall(file.read_bytes())]


def _exempts(entry: str, host: str, port: int) -> bool:
    """Tell whether an entry of `NO_PROXY` covers a host. A name covers its subdomains too."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    name = entry.removesuffix(f":{port}").strip("[]").lstrip("*.")
    return entry == "*" or host == name or host.endswith(f".{name}")
