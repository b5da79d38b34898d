"""The egress proxy: an HTTP proxy on the host that lets a box reach only the allowed hosts."""

from __future__ import annotations

import asyncio
import os
import re
import socket
from collections import Counter
from contextlib import closing, suppress
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

import h11
from structlog import get_logger

from orchestrator.config.hosts import Host
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.gateway import proxy_chain
from orchestrator.gateway.proxy_chain import Connection
from orchestrator.network import Network, Proxy
from sandbox.contract import Done, OpenProxy, Trust
from sandbox.link import Channel, Link, splice
from sandbox.pauses import now, paused_since

__all__ = ["Egress"]

MAX_HEAD_BYTES = 64 << 10
MAX_REFUSED = 100
CONNECT_SECONDS = 30
LOOKUP_SECONDS = 5
"""How long to wait for a name's address, if the host's proxy could look it up instead."""

_HOP_HEADER = re.compile(rb"proxy-[\w-]+|connection|keep-alive|host", re.IGNORECASE)
_HOST_NAME = re.compile(r"[\w.:-]{1,253}")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

log = get_logger(__name__)


class _ProxyRequest(NamedTuple):
    host: str
    port: int
    head: h11.Request
    parser: h11.Connection
    """Holds what the box has sent after the head."""

    @property
    def is_tunnel(self) -> bool:
        return self.head.method == b"CONNECT"

    @property
    def authority(self) -> str:
        return str(Host(self.host, self.port))


class Egress:
    """Connects one box to the allowed hosts, and records the hosts that it refused.

    Args:
        sandbox: The task's settings.
        confined: Whether the engine isolates the box. A local box uses the host's network.
    """

    def __init__(self, sandbox: SandboxSettings, *, confined: bool) -> None:
        self.refused: Counter[str] = Counter()
        self.stalled = False
        """Whether a long pause of bench held up a connection, so that it may have failed."""
        self._proxy_problem: str | None = None
        self._network = Network(os.environ)
        self._is_full = sandbox.network == "full"
        self._is_online = confined and sandbox.network != "none"
        # With the full network a box needs this proxy only as the way to the host's own.
        has_own_proxy = Network(sandbox.env).proxy_variable("https")
        needs_host_proxy = self._network.proxy_variable("https") and not has_own_proxy
        self._needed = confined and bool(needs_host_proxy or not self._is_full)
        hosts = sandbox.network if isinstance(sandbox.network, list) else []
        self._allowed = [Host.parse(host) for host in hosts]

    @property
    def advice(self) -> str | None:
        """A sentence that tells the user which hosts were refused and by whom, if any were."""
        hosts = ", ".join(f'"{host}"' if "[" in host else host for host in sorted(self.refused))
        allow = f"To allow them, add them to `sandbox.network`: [{hosts}]"
        refused = f"{len(self.refused)} host(s) were refused. {allow}" if hosts else None
        return " ".join(filter(None, [refused, self._proxy_problem])) or None

    async def open(self, link: Link) -> None:
        """Make the box's programs use this proxy. Their connections arrive as `EGRESS_CHANNEL`."""
        if self._is_online:
            for scheme in ("http", "https") if self._needed else ():
                self._network.proxy(scheme)  # A wrong variable must not fail the Worker's installs.
        # A company's network may put its own certificate on every site.
        if self._is_online and self._network.is_customised:
            await link.ask(Trust(authorities=self._network.authorities()), Done)
        if self._needed:
            own = [
                name
                for name in _LOOPBACK
                if not any(host.allows(name, host.port or 0) for host in self._allowed)
            ]
            own += ["0.0.0.0", *self._network.exempt_hosts] if self._is_full else []
            await link.ask(OpenProxy(own_hosts=own), Done)

    async def serve(self, channel: Channel) -> None:
        """Serve one connection from the box."""
        opened = now() - 1  # A connection that was opened during a pause arrives just after it.
        try:
            request = await _read_request(channel)
        except (ValueError, h11.RemoteProtocolError):
            return await _send_error(channel, "400 Bad Request", "this is an HTTP proxy")
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                route = await self._connect(request)
            if route is None:
                return await self._refuse(request, channel)
            connection, proxy = route
            try:
                with closing(connection.writer):
                    await _carry(request, channel, connection, proxy)
            finally:
                self.stalled |= paused_since(opened) > 0
        except (OSError, UnicodeError, h11.RemoteProtocolError) as error:
            if isinstance(error, proxy_chain.ProxyError):
                self._proxy_problem = f"{request.host} was not reached, since {error}."
            await _send_error(channel, "502 Bad Gateway", f"{request.host}: {error!r}")

    async def _refuse(self, request: _ProxyRequest, channel: Channel) -> None:
        name = str(Host(request.host, None if request.port in (80, 443) else request.port))
        if name in self.refused or len(self.refused) < MAX_REFUSED:
            self.refused[name] += 1
        await _send_error(channel, "403 Forbidden", f"{name} is not in `sandbox.network`")

    async def _connect(self, request: _ProxyRequest) -> tuple[Connection, Proxy | None] | None:
        """Connect to a host or to the proxy before it, or return None if the host is refused."""
        host, port = request.host, request.port
        if not (self._is_full or any(entry.allows(host, port) for entry in self._allowed)):
            return None  # An unlisted name is not even looked up.
        scheme = "https" if request.is_tunnel else "http"
        proxy = self._network.proxy_for(f"{scheme}://{request.authority}")
        found = await _addresses(host, port, optional=proxy is not None)
        permitted = [address for address in found if self.permits(host, address, port)]
        if found and not permitted:
            return None
        # To the proxy, a loopback address would mean its own machine.
        if proxy and not any(ip_address(address).is_loopback for address in permitted):
            return await proxy_chain.connect_to_proxy(proxy, self._network), proxy
        # Connect to the very address that was checked: a second look-up could give another.
        for address in permitted[:-1]:
            with suppress(OSError):
                return Connection(*await asyncio.open_connection(address, port)), None
        return Connection(*await asyncio.open_connection(permitted[-1], port)), None

    def permits(self, host: str, address: str, port: int) -> bool:
        """Tell whether an allowed name may resolve to this address."""
        ip = ip_address(address)
        if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
            ip = ip.ipv4_mapped
        if ip.is_global or any(entry.allows(str(ip), port) for entry in self._allowed):
            return True
        if ip.is_loopback:
            return host == "localhost" and not self._is_full
        if ip.is_link_local or ip.is_unspecified:
            return False
        # A private address is allowed for a name that is listed in full, but not for a wildcard.
        is_listed = any(e.target == host and e.allows(host, port) for e in self._allowed)
        return is_listed or self._is_full


async def _addresses(host: str, port: int, *, optional: bool) -> list[str]:
    """Look a name up. Behind a proxy, the host's own resolver often knows no outside names."""
    try:
        async with asyncio.timeout(LOOKUP_SECONDS if optional else None):
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        if optional:
            return []
        raise
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _carry(
    request: _ProxyRequest, channel: Channel, connection: Connection, proxy: Proxy | None
) -> None:
    if proxy and not request.is_tunnel:
        head = _outgoing_head(request.head, for_proxy=True)
        await proxy_chain.forward_one(connection, proxy, head, request.parser, channel)
        return
    if proxy:
        async with asyncio.timeout(CONNECT_SECONDS):
            await proxy_chain.open_tunnel(connection, proxy, request.authority)
    if request.is_tunnel:
        await channel.write(b"HTTP/1.1 200 OK\r\n\r\n")
    else:
        connection.writer.write(_outgoing_head(request.head, for_proxy=False))
    connection.writer.write(request.parser.trailing_data[0])
    await splice(channel, *connection)


async def _read_request(channel: Channel) -> _ProxyRequest:
    """Read the head of a request. The body is copied later."""
    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
    while (request := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await channel.read())
    if not isinstance(request, h11.Request):
        raise ValueError("the connection closed before a request")
    is_tunnel, target = request.method == b"CONNECT", request.target.decode()
    url = urlsplit(f"//{target}" if is_tunnel else target)
    host = (url.hostname or "").rstrip(".")
    if not _HOST_NAME.fullmatch(host) or not (is_tunnel or url.scheme == "http"):
        raise ValueError("the target is neither a host nor an http URL")
    return _ProxyRequest(host, url.port or (443 if is_tunnel else 80), request, parser)


def _outgoing_head(request: h11.Request, *, for_proxy: bool) -> bytes:
    """Return the head as the next server expects it. h11 would not keep the HTTP version."""
    url = urlsplit(request.target.decode())
    authority = url.netloc.rpartition("@")[2]
    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    target = f"http://{authority}{path}" if for_proxy else path
    lines = [
        b"%b %b HTTP/%b" % (request.method, target.encode(), request.http_version),
        b"Host: " + authority.encode(),
        b"Connection: close",  # A second request on this connection might be for another host.
    ]
    # With both kinds of length, two servers can disagree on where a request ends.
    is_chunked = b"transfer-encoding" in dict(request.headers)
    lines += [
        b"%b: %b" % (name, value)
        for name, value in request.headers.raw_items()
        if not (_HOP_HEADER.fullmatch(name) or (is_chunked and name.lower() == b"content-length"))
    ]
    return b"\r\n".join(lines) + b"\r\n\r\n"


async def _send_error(channel: Channel, status: str, text: str) -> None:
    log.debug("egress_failed", status=status, detail=text)
    body = f"bench: {text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    await channel.write(head.encode() + body)
    channel.end()
