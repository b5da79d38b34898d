"""The egress proxy: an HTTP proxy on the host that lets a box reach only the allowed hosts."""

from __future__ import annotations

import asyncio
import re
import socket
from collections import Counter
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

import h11
from structlog import get_logger

from orchestrator.config.hosts import Host
from orchestrator.config.sandbox import SandboxSettings
from sandbox.contract import Done, OpenProxy
from sandbox.link import Channel, Link, splice
from sandbox.pauses import now, paused_since

__all__ = ["Egress"]

MAX_HEAD_BYTES = 64 << 10
MAX_REFUSED = 100
CONNECT_SECONDS = 30

_HOP_HEADER = re.compile(rb"proxy-[\w-]+|connection|keep-alive|host", re.IGNORECASE)
_HOST_NAME = re.compile(r"[\w.:-]{1,253}")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

log = get_logger(__name__)


class _ProxyRequest(NamedTuple):
    host: str
    port: int
    first_bytes: bytes
    """The bytes to send to the host before the rest of the connection is copied."""
    is_tunnel: bool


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
        self._needed = confined and sandbox.network != "full"
        hosts = sandbox.network if isinstance(sandbox.network, list) else []
        self._allowed = [Host.parse(host) for host in hosts]

    @property
    def advice(self) -> str | None:
        """A sentence that tells the user how to allow the refused hosts, if there are any."""
        hosts = ", ".join(f'"{host}"' if "[" in host else host for host in sorted(self.refused))
        allow = f"To allow them, add them to `sandbox.network`: [{hosts}]"
        return f"{len(self.refused)} host(s) were refused. {allow}" if hosts else None

    async def open(self, link: Link) -> None:
        """Make the box's programs use this proxy. Their connections arrive as `EGRESS_CHANNEL`."""
        if self._needed:
            own = [
                name
                for name in _LOOPBACK
                if not any(host.allows(name, host.port or 0) for host in self._allowed)
            ]
            await link.ask(OpenProxy(own_hosts=own), Done)

    async def serve(self, channel: Channel) -> None:
        """Serve one connection from the box."""
        opened = now() - 1  # A connection that was opened during a pause arrives just after it.
        try:
            host, port, first_bytes, is_tunnel = await _read_request(channel)
        except (ValueError, h11.RemoteProtocolError):
            return await _send_error(channel, "400 Bad Request", "this is an HTTP proxy")
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                connection = await self._connect(host, port)
        except (OSError, UnicodeError) as error:
            return await _send_error(channel, "502 Bad Gateway", f"{host}: {error!r}")
        if connection is None:
            name = str(Host(host, None if port in (80, 443) else port))
            if name in self.refused or len(self.refused) < MAX_REFUSED:
                self.refused[name] += 1
            return await _send_error(
                channel, "403 Forbidden", f"{name} is not in `sandbox.network`"
            )
        reader, writer = connection
        try:
            writer.write(first_bytes)
            if is_tunnel:
                await channel.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await splice(channel, reader, writer)
        finally:
            self.stalled |= paused_since(opened) > 0
            writer.close()

    async def _connect(
        self, host: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        """Connect to a host, or return None if it is refused. Unlisted names are not resolved."""
        if not any(entry.allows(host, port) for entry in self._allowed):
            return None
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        failure = None
        # Connect to the very address that was checked: a second look-up could give another.
        for address in dict.fromkeys(str(each[4][0]) for each in found):
            if self.permits(host, address, port):
                try:
                    return await asyncio.open_connection(address, port)
                except OSError as error:
                    failure = error
        if failure:
            raise failure
        return None

    def permits(self, host: str, address: str, port: int) -> bool:
        """Tell whether an allowed name may resolve to this address."""
        ip = ip_address(address)
        if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
            ip = ip.ipv4_mapped
        if ip.is_global or any(entry.allows(str(ip), port) for entry in self._allowed):
            return True
        if ip.is_loopback:
            return host == "localhost"
        if ip.is_link_local or ip.is_unspecified:
            return False
        # A private address is allowed for a name that is listed in full, but not for a wildcard.
        return any(entry.target == host and entry.allows(host, port) for entry in self._allowed)


async def _read_request(channel: Channel) -> _ProxyRequest:
    """Read the head of a request. The body is copied later, without being parsed."""
    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
    while (request := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await channel.read())
    if not isinstance(request, h11.Request):
        raise ValueError("the connection closed before a request")
    rest, _ = parser.trailing_data
    is_tunnel, target = request.method == b"CONNECT", request.target.decode()
    url = urlsplit(f"//{target}" if is_tunnel else target)
    host = (url.hostname or "").rstrip(".")
    if not _HOST_NAME.fullmatch(host) or not (is_tunnel or url.scheme == "http"):
        raise ValueError("the target is neither a host nor an http URL")
    if is_tunnel:
        return _ProxyRequest(host, url.port or 443, rest, is_tunnel)
    return _ProxyRequest(host, url.port or 80, _origin_head(request, url) + rest, is_tunnel)


def _origin_head(request: h11.Request, url: SplitResult) -> bytes:
    """Return the head as the origin server expects it. h11 would not keep the HTTP version."""
    path = url._replace(scheme="", netloc="").geturl() or "/"
    lines = [
        b"%b %b HTTP/%b" % (request.method, path.encode(), request.http_version),
        b"Host: " + url.netloc.rpartition("@")[2].encode(),
        b"Connection: close",  # A second request on this connection might be for another host.
    ]
    lines += [
        b"%b: %b" % each
        for each in request.headers.raw_items()
        if not _HOP_HEADER.fullmatch(each[0])
    ]
    return b"\r\n".join(lines) + b"\r\n\r\n"


async def _send_error(channel: Channel, status: str, text: str) -> None:
    log.debug("egress_failed", status=status, detail=text)
    body = f"bench: {text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    await channel.write(head.encode() + body)
    channel.end()
