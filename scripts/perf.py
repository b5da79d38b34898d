"""Measures what bench adds to a run, against the floor and Harbor; then the gateway, and memory.

All with a scripted model. Harbor is measured if a `harbor` command is on the PATH.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import aiohttp
import docker
import psutil
from perf_harbor import harbor_job
from perf_large_tree import large_tree
from perf_mining import mining
from stand import BENCH, SOLVE, environment, model, trivial_benchmark

from orchestrator import logs
from orchestrator.gateway.activity import Activity
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.ledger import Ledger
from orchestrator.gateway.limits import Limits
from orchestrator.gateway.relay import Relay
from orchestrator.gateway.upstreams.anthropic import AnthropicUpstream
from orchestrator.gateway.upstreams.base import Caller
from orchestrator.report.console import show_event
from sandbox.link import Link, StreamWire, splice

RUNS, AT_ONCE = 8, 2
BARE_SESSION = """
import asyncio, claude_agent_sdk as sdk
async def main():
    options = sdk.ClaudeAgentOptions(model="sonnet", permission_mode="bypassPermissions")
    async for _ in sdk.query(prompt="Write done.txt.", options=options):
        pass
asyncio.run(main())
"""


def start_bench(folder: Path, url: str, runs: int, jobs: int) -> subprocess.Popen[bytes]:
    file, results = trivial_benchmark(folder), tempfile.mkdtemp(dir=folder)
    options = [f"--runs={runs}", f"--jobs={jobs}", f"--results-dir={results}", "--json"]
    with (folder / "out").open("w") as out, (folder / "log").open("w") as log:
        command = [BENCH, "run", str(file), *options]
        return subprocess.Popen(command, env=environment(url), stdout=out, stderr=log)


def finish_bench(process: subprocess.Popen[bytes], folder: Path, runs: int) -> None:
    assert process.wait() == 0, (folder / "log").read_text()
    assert [run["score"] for run in json.loads((folder / "out").read_text())["runs"]] == [
        100
    ] * runs


def floor(folder: Path, url: str, image: str) -> None:
    """One bare SDK session and two empty containers for each run."""
    api = docker.from_env().api

    def one(_: int) -> None:
        home = tempfile.mkdtemp(dir=folder)
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "IS_SANDBOX": "1"}
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
        env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        subprocess.run([sys.executable, "-c", BARE_SESSION], cwd=home, env=env, check=True)
        assert Path(home, "done.txt").exists()
        for _ in range(2):
            cut_off = api.create_host_config(network_mode="none")
            container = api.create_container(image, entrypoint="true", host_config=cut_off)
            api.start(container)
            api.wait(container)
            api.remove_container(container, v=True)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(one, range(RUNS)))


def overhead(folder: Path, rounds: int) -> None:
    image = subprocess.check_output([BENCH, "build"], text=True).strip()
    with model([SOLVE]) as url:
        jobs: dict[str, Callable[[], None]] = {
            "bench": lambda: finish_bench(start_bench(folder, url, RUNS, AT_ONCE), folder, RUNS),
            "floor": lambda: floor(folder, url, image),
        }
        if shutil.which("harbor"):
            jobs["Harbor"] = harbor_job(folder, url, image, RUNS, AT_ONCE)
        seconds: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(rounds + 1):  # The first round only warms the caches.
            for name, job in jobs.items():
                began = time.perf_counter()
                job()
                seconds[name].append(time.perf_counter() - began)
    took = {name: median(each[1:]) for name, each in seconds.items()}
    print(f"{RUNS} trivial runs, {AT_ONCE} at a time, median of {rounds} interleaved rounds")
    print(*(f"  {name}: {each:.1f} s" for name, each in took.items()), sep="\n")
    print(f"  bench / floor: {took['bench'] / took['floor']:.2f} (target: at most 1.5)")
    if "Harbor" in took:
        print(f"  Harbor / bench: {took['Harbor'] / took['bench']:.2f} (target: at least 2)")


async def _latency(folder: Path, url: str) -> tuple[float, float]:
    async def nothing(*_: object) -> str:
        return ""

    gateway = Gateway(AnthropicUpstream(environment(url)))
    activity = Activity(lambda event: None, nothing, None)
    relay = Relay(gateway, Ledger(folder / "ledger"), Limits(), Caller(), activity=activity)
    near, far = [
        StreamWire(*await asyncio.open_connection(sock=end)) for end in socket.socketpair()
    ]
    async with (
        relay,
        Link(near, nothing, lambda _, channel: relay.serve(channel), host=True),
        Link(far, nothing, nothing, host=False) as box,
        aiohttp.ClientSession(headers=relay.placeholder.headers()) as client,
    ):

        async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(asyncio.CancelledError), box.open("model") as channel:
                await splice(channel, reader, writer)

        server = await asyncio.start_server(carry, "127.0.0.1", 0)
        through = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        messages = [{"role": "user", "content": "word " * 200}] * 200
        body = json.dumps({"model": "claude-sonnet-5-6", "stream": True, "messages": messages})
        took: dict[str, list[float]] = {url: [], through: []}
        for address in [url, through] * 300:
            began = time.perf_counter()
            async with client.post(f"{address}/v1/messages", data=body) as reply:
                assert b"message_stop" in await reply.read()
            took[address].append(time.perf_counter() - began)
    await gateway.close()
    return median(took[url]) * 1000, median(took[through]) * 1000


def latency(folder: Path, rounds: int) -> None:
    with model([SOLVE]) as url:
        direct, through = asyncio.run(_latency(folder, url))
    print("A request of 200 kB, median of 300, interleaved")
    print(f"  direct: {direct:.1f} ms; through link and gateway: {through:.1f} ms")
    print(f"  added: {through - direct:.1f} ms (target: under 10)")


def memory(folder: Path, rounds: int) -> None:
    def peak_mb(runs: int, jobs: int, turns: int) -> float:
        steps = [{"bash": f"seq {n} {n + 400}", "usage": {"input_tokens": 9}} for n in range(turns)]
        # The first reply waits, so that all the runs are in flight together.
        with model([SOLVE | {"delay_seconds": 10 * (jobs > AT_ONCE)}, *steps]) as url:
            process, peak = start_bench(folder, url, runs, jobs), 0
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.05)
            finish_bench(process, folder, runs)
        return peak / 1e6

    print("Peak memory of the bench process")
    print(f"  16 runs in flight: {peak_mb(16, 16, 20):.0f} MB (target: under 300)")
    usual = peak_mb(RUNS, AT_ONCE, 0)
    print(f"  a batch of 8: {usual:.0f} MB; of 80: {peak_mb(10 * RUNS, AT_ONCE, 0):.0f} MB")
    short, long = (peak_mb(AT_ONCE, AT_ONCE, turns) for turns in (40, 400))
    print(f"  transcripts of 40 turns: {short:.0f} MB; of 400: {long:.0f} MB")


def main() -> None:
    parts = {
        "overhead": overhead,
        "latency": latency,
        "memory": memory,
        "tree": large_tree,
        "mine": mining,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder), options.rounds)


if __name__ == "__main__":
    with logs.routed_to(show_event):
        main()
