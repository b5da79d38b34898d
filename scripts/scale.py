"""Measure the host process while many simulated Workers stream through it at once.

This process plays the Workers and the model. A second one is the host, with the real links, relay,
meter and ledger. Both of its sides have TLS, and each link is a WebSocket, as on Kubernetes.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import random
import re
import resource
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import aiohttp
import psutil
import trustme
from aiohttp import web

from orchestrator import logs
from orchestrator.engines.kubernetes.api import Stream
from orchestrator.gateway.activity import Activity
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.report.console import show_event
from orchestrator.store.lines import append_line
from sandbox.contract import MODEL_CHANNEL
from sandbox.link import Channel, Link

__all__: list[str] = []

MODEL = "claude-sonnet-4-5"
INPUT_TOKENS = 1000
_ENDED = re.compile(rb'"ended": ([\d.]+)')
Read, Write = Callable[[], Awaitable[bytes]], Callable[[bytes], Awaitable[None]]


async def refuse(*_: object) -> None:
    raise ValueError("nothing is served here")


async def host(options: argparse.Namespace) -> None:
    """Serve each Worker as a run does, and print what that took."""
    gateway = Gateway(
        AnthropicUpstream({"ANTHROPIC_BASE_URL": options.host, "ANTHROPIC_API_KEY": "x"})
    )

    async def run(folder: Path) -> int:
        folder.mkdir()
        ledger = Ledger(folder / "ledger")
        activity = Activity(partial(append_line, folder / "events"), refuse, None)

        async def serve(name: str, channel: Channel) -> None:
            await relay.serve(channel)

        async with (
            Relay(gateway, ledger, Limits(), Caller(), None, activity) as relay,
            aiohttp.ClientSession() as session,
        ):
            socket = await session.ws_connect(options.host, headers=relay.placeholder.headers())
            async with Link(Stream(socket), refuse, serve, host=True) as link:
                await link.lost()
        return ledger.known_tokens

    idle, cpu = psutil.Process().memory_info().rss, time.process_time()
    peak = idle
    with tempfile.TemporaryDirectory() as scratch:
        runs = asyncio.gather(*(run(Path(scratch, str(n))) for n in range(options.workers)))
        while not runs.done():
            await asyncio.wait([runs], timeout=0.2)
            peak = max(peak, psutil.Process().memory_info().rss)
    await gateway.close()
    used = {"cpu": time.process_time() - cpu, "idle": idle, "peak": peak}
    print(json.dumps(used | {"tokens": sum(runs.result())}))


class PodWire:
    """A pod's end of an `exec`."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self._socket = socket

    async def read(self) -> bytes:
        message = await self._socket.receive()
        return message.data[1:] if message.type is aiohttp.WSMsgType.BINARY else b""

    async def write(self, data: bytes) -> None:
        await self._socket.send_bytes(b"\x01" + data)


class World:
    """The Workers and the model. A reply's last event holds the time at which it was sent."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.pieces = round(options.seconds * options.rate)
        self.delays: list[float] = []
        self.arrived = 0
        turn = {"role": "user", "content": [{"type": "text", "text": 'a "line" of code\n' * 55}]}
        request = {"model": MODEL, "stream": True, "messages": [turn] * options.request_kb}
        self._body = json.dumps(request).encode()

    async def model(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)

        async def send(kind: str, **fields: object) -> None:
            data = json.dumps({"type": kind, **fields})
            await response.write(f"event: {kind}\ndata: {data}\n\n".encode())

        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        await send("message_start", message={"type": "message", "model": MODEL, "usage": usage})
        await send("content_block_start", index=0, content_block={"type": "text", "text": ""})
        start = time.monotonic()
        for number in range(1, self.pieces + 1):
            delta = {"type": "text_delta", "text": "a few more words"}
            await send("content_block_delta", index=0, delta=delta)
            await asyncio.sleep(max(0, start + number / self.options.rate - time.monotonic()))
        await send("content_block_stop", index=0)
        stop = {"stop_reason": "end_turn"}
        await send("message_delta", delta=stop, usage={"output_tokens": self.pieces})
        await send("message_stop", ended=time.monotonic())
        return response

    async def work(self, read: Read, write: Write, key: str) -> None:
        head = f"POST /v1/messages HTTP/1.1\r\nHost: model\r\nx-api-key: {key}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(self._body)}\r\n\r\n"
        await asyncio.sleep(random.uniform(0, self.options.seconds))
        for _ in range(self.options.turns):
            reply = b""
            await write(head.encode() + self._body)
            while not reply.endswith(b"\r\n0\r\n\r\n"):
                if not (data := await read()):
                    raise ConnectionError("a reply was cut short")
                reply += data
            self.delays += [time.monotonic() - float(ended) for ended in _ENDED.findall(reply)]
            self.arrived += reply.count(b"text_delta")

    async def worker_in_a_pod(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async with Link(PodWire(socket), refuse, refuse, host=False) as link:
            with link.open(MODEL_CHANNEL) as channel:
                await self.work(channel.read, channel.write, request.headers["x-api-key"])
        return socket

    async def worker_with_no_host(self, port: int, tls: ssl.SSLContext) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)

        async def write(data: bytes) -> None:
            writer.write(data)
            await writer.drain()

        await self.work(partial(reader.read, 1 << 16), write, "x")
        writer.close()

    def take_delays(self) -> list[float]:
        """Return the median and the 99th percentile of the delay of a reply's end, in ms."""
        expected = self.options.workers * self.options.turns * self.pieces
        if self.arrived != expected:
            sys.exit(f"{self.arrived} of {expected} pieces arrived.")
        cuts = statistics.quantiles(self.delays, n=100, method="inclusive")
        self.delays, self.arrived = [], 0
        return [1000 * cuts[percent - 1] for percent in (50, 99)]


async def measure(options: argparse.Namespace) -> None:
    world, authority = World(options), trustme.CA()
    server_tls, client_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server_tls)
    authority.configure_trust(client_tls)
    app = web.Application(client_max_size=1 << 26)
    app.add_routes([web.post("/v1/messages", world.model), web.get("/", world.worker_in_a_pod)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=server_tls, backlog=4096).start()
    port, workers = runner.addresses[0][1], options.workers

    await asyncio.gather(*(world.worker_with_no_host(port, client_tls) for _ in range(workers)))
    direct = world.take_delays()
    with authority.cert_pem.tempfile() as trusted:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, *sys.argv, f"--host=https://127.0.0.1:{port}"),
            env={"SSL_CERT_FILE": trusted},
            stdout=subprocess.PIPE,
        )
        used = json.loads((await process.communicate())[0])
    relayed = world.take_delays()
    await runner.cleanup()
    if used["tokens"] != workers * options.turns * (INPUT_TOKENS + world.pieces):
        sys.exit(f"The ledgers hold {used['tokens']} tokens, which is not what was sent.")

    share = used["cpu"] / (options.turns * options.seconds)
    # Pieces that queue are passed on together, for less, so a full core's figure cannot be scaled.
    full = f"One core would be full at about {workers / share:.0f} Workers (extrapolated)."
    full = full if share < 0.9 else "The core is full. Use fewer Workers to find where it fills."
    print(
        f"{workers} simulated Workers, each with {options.turns} requests of"
        f" {options.request_kb} KB and replies of {options.rate:g} pieces a second"
        f" for {options.seconds:g} s."
        f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
        f"\n\nHost CPU: {used['cpu']:.1f} s, which is {share:.0%} of a core while all stream."
        f"\n{full}"
        f"\nHost memory: {used['idle'] >> 20} MiB idle, {used['peak'] >> 20} MiB at the peak."
        f"\n\n{'Delay in ms':28}{'direct':>8}{'relayed':>9}{'added':>8}"
    )
    names = ["of a reply's end, median", "of a reply's end, p99"]
    for name, before, after in zip(names, direct, relayed, strict=True):
        print(f"{name:28}{before:8.1f}{after:9.1f}{after - before:8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--turns", type=int, default=3, help="requests of each Worker")
    parser.add_argument("--seconds", type=float, default=10, help="the length of a reply")
    parser.add_argument("--rate", type=float, default=10, help="pieces of a reply each second")
    parser.add_argument("--request-kb", type=int, default=200)
    parser.add_argument("--host", help=argparse.SUPPRESS)
    options = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_240), most))
    asyncio.run(host(options) if options.host else measure(options))


if __name__ == "__main__":
    with logs.routed_to(show_event):
        main()
