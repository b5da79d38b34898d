"""The harness: does what the host asks over the link, and ends everything when the link ends."""

from __future__ import annotations

import asyncio
import os
import subprocess
from contextlib import suppress
from functools import partial

from sandbox import contract as c
from sandbox import processes
from sandbox.checks import Checks
from sandbox.gather import gather
from sandbox.link import CHUNK_BYTES, Channel, Link, StreamWire, Wire, splice
from sandbox.workspace import prepare

__all__ = ["serve"]

_OWN_ADDRESS = "127.0.0.99"
"""Where the harness listens once 127.0.0.1 may stand for the host."""


class _Harness:
    def __init__(self, layout: c.Layout, wire: Wire) -> None:
        self.link = Link(wire, self._answer, self._serve, host=False)
        self._layout = layout
        self._checks = Checks(layout)
        self._address = "127.0.0.1"
        self._base_tree = ""
        self._working: asyncio.Task[c.Finished] | None = None

    async def stop(self) -> None:
        if self._working:
            self._working.cancel()
        await processes.end_all()

    async def _answer(self, message: c.Message) -> c.Message:
        match message:
            case c.Prepare():
                prepared = await prepare(self._layout, message.setup)
                self._base_tree = prepared.base_tree
                return prepared
            case c.Work():
                self._working = asyncio.create_task(self._work(message))
                return await self._working
            case c.Stop():
                await self.stop()
                return c.Done()
            case c.Gather():
                return await asyncio.to_thread(gather, self._layout, message.max_bytes)
            case c.OpenProxy():
                await self._open_proxy(message)
                return c.Done()
        return await self._checks.answer(message)

    async def _carry(
        self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with suppress(ConnectionError), self.link.open(name) as channel:
            await splice(channel, reader, writer)

    async def _open_proxy(self, order: c.OpenProxy) -> None:
        self._address = _OWN_ADDRESS
        carry = partial(self._carry, c.EGRESS_CHANNEL)
        url = _url(await asyncio.start_server(carry, self._address, 0))
        direct = ",".join([self._address, *order.own_hosts])
        for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": direct}.items():
            os.environ[name] = os.environ[name.upper()] = value

    async def _work(self, order: c.Work) -> c.Finished:
        from sandbox.phases import Conductor  # The SDK takes a second to load; checks skip it.

        async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            await conductor.cleared()
            await self._carry(c.MODEL_CHANNEL, reader, writer)

        server = await asyncio.start_server(relay, self._address, 0)
        conductor = Conductor(order, self._layout, self.link, _url(server))
        try:
            return await conductor.run()
        finally:
            server.close()

    async def _serve(self, name: str, channel: Channel) -> None:
        if name == c.UNPACK_CHANNEL:
            await self._unpack(channel)
        elif name == c.BASE_CHANNEL:
            await self._send_base(channel)

    async def _unpack(self, channel: Channel) -> None:
        tar = await asyncio.create_subprocess_exec(
            *("tar", "-xzf", "-", "--no-same-owner"),
            cwd=self._layout.root,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        assert tar.stdin and tar.stderr
        complaint = asyncio.create_task(tar.stderr.read())
        while data := await channel.read():
            with suppress(ConnectionError):  # If tar gave up, its complaint says why.
                tar.stdin.write(data)
                await tar.stdin.drain()
        tar.stdin.close()
        if await tar.wait():
            await channel.write((await complaint)[-2000:] or b"tar failed")
        channel.end()

    async def _send_base(self, channel: Channel) -> None:
        git = await asyncio.create_subprocess_exec(
            *("git", "pack-objects", "--quiet", "--revs", "--stdout"),
            cwd=self._layout.workspace,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert git.stdin and git.stdout
        git.stdin.write(f"{self._base_tree}\n".encode())
        git.stdin.close()
        while data := await git.stdout.read(CHUNK_BYTES):
            await channel.write(data)
        if await git.wait() == 0:
            channel.end()


def _url(server: asyncio.Server) -> str:
    return "http://{}:{}".format(*server.sockets[0].getsockname())


async def _claim_stdio() -> Wire:
    """Move the link off the standard descriptors, so that no child or stray print can touch it."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
    transport, protocol = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, sink)
    return StreamWire(reader, asyncio.StreamWriter(transport, protocol, None, loop))


async def serve(layout: c.Layout) -> None:
    """Serve the host until the link is lost, then end every process and exit."""
    harness = _Harness(layout, await _claim_stdio())
    reaper = asyncio.create_task(processes.reap_orphans())
    async with harness.link:
        await harness.link.lost()
        await harness.stop()
        reaper.cancel()
        os._exit(0)  # Nothing is left to save, and an orderly exit waits for the SDK.
