"""A box's way to the hosts that its task allows: an HTTP proxy at the host's end of the link."""

from __future__ import annotations

import asyncio
import re
import socket
from collections import Counter
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from orchestrator.config.hosts import Host
from orchestrator.config.sandbox import SandboxSettings
from sandbox.contract import Done, OpenProxy
from sandbox.link import Channel, Link, splice

__all__ = ["Egress"]

MAX_HEAD_BYTES = 64 << 10
MAX_REFUSED = 100
CONNECT_SECONDS = 30

_HOP_HEADER = re.compile(rb"(proxy-[\w-]+|connection|keep-alive|host):", re.IGNORECASE)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Egress:
    """Connects one box to the hosts allowed, and keeps the names of those that it refused.

    Args:
        sandbox: The task's settings.
        confined: Whether the engine cuts the box off. A local one has the host's own network.
    """

    def __init__(self, sandbox: SandboxSettings, *, confined: bool) -> None:
        self.refused: Counter[str] = Counter()
        self._needed = confined and sandbox.network != "full"
        hosts = sandbox.network if isinstance(sandbox.network, list) else []
        self._allowed = [Host.parse(host) for host in hosts]

    @property
    def advice(self) -> str | None:
        """A sentence on the hosts that were refused, if any were."""
        hosts = ", ".join(f'"{host}"' if "[" in host else host for host in sorted(self.refused))
        allow = f"To allow them, add them to `sandbox.network`: [{hosts}]"
        return f"{len(self.refused)} host(s) were refused. {allow}" if hosts else None

    async def open(self, link: Link) -> None:
        """Point the box's programs here. Its connections then come as `EGRESS_CHANNEL`."""
        if self._needed:
            own = [
                name
                for name in _LOOPBACK
                if not any(host.covers(name, host.port or 0) for host in self._allowed)
            ]
            await link.ask(OpenProxy(own_hosts=own), Done)

    async def serve(self, channel: Channel) -> None:
        try:
            host, port, opening, tunnel = await _read_request(channel)
        except ValueError:
            return await _answer(channel, "400 Bad Request", "this is an HTTP proxy")
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                connection = await self._connect(host, port)
        except (OSError, UnicodeError) as error:
            return await _answer(channel, "502 Bad Gateway", f"{host}: {error!r}")
        if connection is None:
            name = str(Host(host, None if port in (80, 443) else port))
            if name in self.refused or len(self.refused) < MAX_REFUSED:
                self.refused[name] += 1
            return await _answer(channel, "403 Forbidden", f"{name} is not in `sandbox.network`")
        reader, writer = connection
        try:
            writer.write(opening)
            if tunnel:
                await channel.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await splice(channel, reader, writer)
        finally:
            writer.close()

    async def _connect(
        self, host: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        """Return None if the host is not allowed. Its name is then not even looked up."""
        if not any(entry.covers(host, port) for entry in self._allowed):
            return None
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        failure = None
        # The address that was checked is the one connected to, so no second look-up can differ.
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
        """Tell whether an allowed name may lead to this address."""
        ip = ip_address(address)
        ip = (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip
        if ip.is_global or any(entry.covers(str(ip), port) for entry in self._allowed):
            return True
        if ip.is_loopback:
            return host == "localhost"
        named = any(entry.target == host and entry.covers(host, port) for entry in self._allowed)
        return named and not (ip.is_link_local or ip.is_unspecified)


async def _read_request(channel: Channel) -> tuple[str, int, bytes, bool]:
    """Return host, port, the bytes to send on, and whether a tunnel is wanted."""
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > MAX_HEAD_BYTES or not (more := await channel.read()):
            raise ValueError
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    first, *headers = head.split(b"\r\n")
    method, target, version = first.decode("ascii").split(" ")
    tunnel = method == "CONNECT"
    url = urlsplit(f"//{target}" if tunnel else target)
    host = (url.hostname or "").rstrip(".")
    if not re.fullmatch(r"[\w.:-]{1,253}", host) or not (tunnel or url.scheme == "http"):
        raise ValueError
    if tunnel:
        return host, url.port or 443, rest, True
    path = url._replace(scheme="", netloc="").geturl() or "/"
    authority = url.netloc.rpartition("@")[2]
    # One request a connection, since the next might be for another host.
    start = f"{method} {path} {version}\r\nHost: {authority}\r\nConnection: close".encode()
    kept = [header for header in headers if not _HOP_HEADER.match(header)]
    return host, url.port or 80, b"\r\n".join([start, *kept, b"", rest]), False


async def _answer(channel: Channel, status: str, text: str) -> None:
    body = f"bench: {text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    await channel.write(head.encode() + body)
    channel.end()
