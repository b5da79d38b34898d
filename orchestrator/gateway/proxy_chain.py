"""Passes a box's connection on to the host's own proxy. The box never sees that proxy's login."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import NamedTuple

import h11

from orchestrator.network import Network, Proxy
from sandbox.link import CHUNK_BYTES, Channel

__all__ = ["Connection", "ProxyError", "connect_to_proxy", "forward_one", "open_tunnel"]


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class ProxyError(ConnectionError):
    """The host's proxy is out of reach, or turned a request down."""


async def connect_to_proxy(proxy: Proxy, network: Network) -> Connection:
    tls = network.tls_context() if proxy.scheme == "https" else None
    try:
        return Connection(*await asyncio.open_connection(proxy.host, proxy.port, ssl=tls))
    except OSError as error:
        raise ProxyError(f"the proxy in {proxy.variable} does not answer: {error}") from error


async def open_tunnel(connection: Connection, proxy: Proxy, authority: str) -> None:
    """Ask the proxy to join the connection to `HOST:PORT`."""
    head = f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n"
    connection.writer.write(head.encode() + _login(proxy) + b"\r\n")
    status, _ = await _read_head(connection)
    if not status.startswith("2"):
        raise _refusal(proxy, status)


async def forward_one(
    connection: Connection, proxy: Proxy, head: bytes, parser: h11.Connection, channel: Channel
) -> None:
    """Send one plain request, whose head `parser` has read, and copy the answer to the box.

    Nothing after that request is sent, since the proxy would serve it for any host.
    """
    if head.startswith(b"TRACE "):
        raise ConnectionError("TRACE is not passed on, as its answer would hold the login")
    connection.writer.write(head.removesuffix(b"\r\n") + _login(proxy) + b"\r\n")
    is_chunked = b"\r\ntransfer-encoding:" in head.lower()
    while not isinstance(event := parser.next_event(), h11.EndOfMessage):
        if isinstance(event, h11.Data):
            data = bytes(event.data)
            connection.writer.write(b"%x\r\n%b\r\n" % (len(data), data) if is_chunked else data)
            await connection.writer.drain()
        else:
            parser.receive_data(await channel.read())
    connection.writer.write(b"0\r\n\r\n" if is_chunked else b"")
    status, data = await _read_head(connection)
    while status.startswith("1"):
        status, data = await _read_head(connection)
    if status == "407":  # Its page may quote the login.
        raise _refusal(proxy, status)
    with suppress(OSError):
        while data:
            await channel.write(data)
            data = await connection.reader.read(CHUNK_BYTES)
        channel.end()


def _login(proxy: Proxy) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in proxy.headers.items()).encode()


async def _read_head(connection: Connection) -> tuple[str, bytes]:
    """Return the status and the whole head of the proxy's answer."""
    try:
        head = await connection.reader.readuntil(b"\r\n\r\n")
        return str(int(head.split()[1])), head
    except (EOFError, asyncio.LimitOverrunError, IndexError, ValueError):
        raise ProxyError("the host's proxy gave no HTTP answer") from None


def _refusal(proxy: Proxy, status: str) -> ProxyError:
    return ProxyError(f"the proxy in {proxy.variable} answered {status}")
