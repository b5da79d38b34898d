"""The harness: does what the host asks over the link, and ends everything when the link ends."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from sandbox import contract as c
from sandbox import processes
from sandbox.background import end_claude_code, find_servers
from sandbox.checks import Checks
from sandbox.contract.checks import EndWorker, Servers
from sandbox.contract.shell import SHELL_CHANNEL
from sandbox.gather import far_worktrees, gather
from sandbox.link import CHUNK_BYTES, Channel, Link, StreamWire, Wire, splice
from sandbox.phases import PhaseRunner
from sandbox.recorder import Recorder
from sandbox.shell import serve_shell
from sandbox.stamp import Stamper
from sandbox.start import Start
from sandbox.trust import trust
from sandbox.worker import Launch
from sandbox.workspace import prepare

__all__ = ["serve"]

_OWN_ADDRESS = "127.0.0.99"
"""Where the harness listens once 127.0.0.1 may stand for the host."""


class _Harness:
    def __init__(self, layout: c.Layout, wire: Wire) -> None:
        self.link = Link(wire, self._answer, self._serve, host=False)
        self._layout = layout
        self._start = Start(layout)
        self._options = c.MarkStart()
        self._checks = Checks(layout, self._start)
        self._address = "127.0.0.1"
        self._base_tree = ""
        self._workdir: Path | None = None
        self._stamper = Stamper()
        self._gathering: asyncio.Task[c.Gathered] | None = None
        self._working: asyncio.Task[c.Finished] | None = None

    async def stop(self) -> None:
        if self._working:
            self._working.cancel()
        await processes.end_all()

    async def _end_worker(self) -> Servers:
        if self._working:
            self._working.cancel()
        await end_claude_code()
        return find_servers()

    async def leave(self) -> None:
        """End every process, and leave the work where a resumed batch can fetch it."""
        await self.stop()
        if self._working:
            with suppress(OSError):
                await self._gather(sys.maxsize)

    def _gather(self, max_bytes: int) -> asyncio.Task[c.Gathered]:
        if not self._gathering:
            work = asyncio.to_thread(
                gather,
                self._layout,
                self._workdir,
                self._start,
                max_bytes,
                keep_build_caches=self._options.keep_build_caches,
            )
            self._gathering = asyncio.create_task(work)
        return self._gathering

    def _stamp(self) -> str:
        layout = self._layout
        elsewhere = [layout.home / ".claude" / "plans", *far_worktrees(layout).values()]
        if self._workdir and self._workdir != layout.root:
            elsewhere.append(self._workdir)
        return self._stamper.stamp([layout.work, *elsewhere])

    async def _answer(self, message: c.Message) -> c.Message:
        match message:
            case c.MarkStart():
                self._options, self._checks.project_folder = message, message.project_folder
                await asyncio.to_thread(self._start.mark)
                return c.Done()
            case c.Prepare():
                self._workdir = Path(message.workdir) if message.workdir else None
                prepared = await prepare(
                    self._layout,
                    message.setup,
                    self._workdir,
                    self._options.project_folder,
                    commit=message.commit,
                )
                self._base_tree = prepared.base_tree
                return prepared
            case c.Work():
                self._working = asyncio.create_task(self._work(message))
                return await self._working
            case c.Stop():
                await self.stop()
                return c.Done()
            case EndWorker():
                return await self._end_worker()
            case c.Gather():
                return await self._gather(message.max_bytes)
            case c.Stamp():
                return c.Stamped(digest=await asyncio.to_thread(self._stamp))
            case c.OpenProxy():
                await self._open_proxy(message)
                return c.Done()
            case c.Trust():
                trust(message.authorities)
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
        layout, self._stamper = self._layout, Stamper()

        async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            await runner.wait_until_loaded()
            await self._carry(c.MODEL_CHANNEL, reader, writer)

        server = await asyncio.start_server(relay, self._address, 0)
        project = (self._workdir or layout.workspace) / self._options.project_folder
        if order.system_prompt:
            layout.system_prompt.write_text(order.system_prompt, encoding="utf-8")
        launch = Launch.of(order, layout, project, _url(server))
        runner = PhaseRunner(order, launch, Recorder(layout.out), self.link)
        try:
            return await runner.run()
        finally:
            server.close()

    async def _serve(self, name: str, channel: Channel) -> None:
        if name == c.UNPACK_CHANNEL:
            await self._unpack(channel, self._layout.root)
        elif name == c.STORED_WORK_CHANNEL:
            await self._unpack(channel, self._layout.stored_work)
        elif name == c.BASE_CHANNEL:
            await self._send_base(channel)
        elif name == SHELL_CHANNEL:
            await serve_shell(channel, self._layout)

    async def _unpack(self, channel: Channel, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tar = await asyncio.create_subprocess_exec(
            *("tar", "-xzf", "-", "--no-same-owner"),
            cwd=folder,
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
        if self._start.is_in_repository():  # The host has the start's objects already.
            git.stdin.write(f"^{self._start.tree}\n".encode())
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
        await harness.leave()
        reaper.cancel()
        os._exit(0)  # Nothing is left to save, and an orderly exit waits for the SDK.
