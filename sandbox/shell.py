"""The box's side of `bench shell`: runs one command, on a terminal or on pipes."""

from __future__ import annotations

import asyncio
import os
import pty
import termios
from collections.abc import AsyncIterator
from contextlib import suppress

from sandbox import processes
from sandbox.contract import Layout
from sandbox.contract import shell as m
from sandbox.link import CHUNK_BYTES, Channel

__all__ = ["serve_shell"]

# A session's leader gets a controlling terminal by opening one. Ctrl-C and job control need that.
_ON_TERMINAL = 'exec <>"$0" >&0 2>&0; exec "$@"'
_ON_PIPES = 'exec "$@"'


async def serve_shell(channel: Channel, layout: Layout) -> None:
    frames = m.read_frames(channel.read)
    order = await anext(frames)
    assert isinstance(order, m.Run)
    sending = asyncio.Lock()

    async def forward(source: int, *, is_error: bool) -> None:
        with suppress(OSError):  # A terminal reports its end as an error.
            while data := await asyncio.to_thread(os.read, source, CHUNK_BYTES):
                async with sending:
                    await channel.write(m.encode(m.Output(data, is_error)))

    if order.size:
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(ours, (order.size.rows, order.size.columns))
        stdin, outputs, far_ends = ours, [ours], [theirs] * 3
        start = [_ON_TERMINAL, os.ttyname(theirs)]
    else:
        (their_in, stdin), (out, their_out), (err, their_err) = os.pipe(), os.pipe(), os.pipe()
        outputs, far_ends = [out, err], [their_in, their_out, their_err]
        start = [_ON_PIPES, "bench shell"]
    process = await _start([*start, *order.argv], order, far_ends, layout)
    forwarding = asyncio.gather(*(forward(fd, is_error=fd != outputs[0]) for fd in outputs))
    feeding = asyncio.create_task(_feed(frames, stdin))
    code = await process.wait()
    await processes.end_all()  # Whatever still runs would keep the outputs open.
    await forwarding
    feeding.cancel()
    await channel.write(m.encode(m.Exited(code if code >= 0 else 128 - code)))
    channel.end()


async def _start(
    argv: list[str], order: m.Run, streams: list[int], layout: Layout
) -> asyncio.subprocess.Process:
    path = f"{layout.inputs / m.COMMANDS_FOLDER}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    on_terminal = {"TERM": "xterm", "PS1": r"bench:\w\$ "} if order.size else {}
    variables = [f"{name}={value}" for name, value in ({"PATH": path} | on_terminal).items()]
    script, name, *command = argv
    try:
        return await asyncio.create_subprocess_exec(
            *("bash", "-c", script, name, "env", *variables, *command),
            cwd=order.folder,
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
        )
    finally:
        for descriptor in set(streams):
            os.close(descriptor)


async def _feed(frames: AsyncIterator[m.Frame], stdin: int) -> None:
    with suppress(OSError):  # The command has stopped reading.
        async for frame in frames:
            match frame:
                case m.Resize():
                    termios.tcsetwinsize(stdin, (frame.rows, frame.columns))
                case m.Input(data=b""):
                    os.close(stdin)
                case m.Input(data=data):
                    while data:
                        data = data[await asyncio.to_thread(os.write, stdin, data) :]
