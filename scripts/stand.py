"""What the benchmarks of bench itself stand on: a trivial task, and a model on loopback."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

from orchestrator.gateway.upstreams.base import Caller, Request, error_body
from orchestrator.gateway.upstreams.script import Script
from orchestrator.gateway.upstreams.scripted import ScriptedModel

__all__ = ["BENCH", "SOLVE", "environment", "model", "trivial_benchmark"]

BENCH = str(Path(sys.executable).with_name("bench"))
SOLVE = {"bash": "echo done > done.txt"}


def trivial_benchmark(folder: Path, **defaults: object) -> Path:
    """Write a benchmark of one Bash call and one check."""
    content = {
        "name": "trivial",
        "prompt": "Write done.txt.",
        "defaults": defaults,
        "developer": {"mode": "rules"},
        "evaluation": {"criteria": [{"name": "written", "command": "grep -q done done.txt"}]},
        "workflows": {"direct": {"type": "direct"}},
    }
    (folder / "bench.yaml").write_text(json.dumps(content))
    return folder / "bench.yaml"


def environment(url: str) -> dict[str, str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC", "CLAUDE"))}
    return kept | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}


@contextmanager
def model(
    replies: list[dict[str, object]], fault: Callable[[], int | str | None] = lambda: None
) -> Iterator[str]:
    """Serve the replies to each conversation, and give the URL.

    Args:
        fault: Asked at each request for an HTTP status to fail it with, or `cut`.
    """
    script = ScriptedModel(Script.model_validate({"rules": [{"replies": replies}]}))

    async def handle(incoming: web.BaseRequest) -> web.StreamResponse:
        if incoming.method != "POST":
            return web.Response(status=404)
        body, trouble = await incoming.clone(client_max_size=1 << 28).read(), fault()
        if isinstance(trouble, int):
            return web.Response(status=trouble, body=error_body("api_error", "injected"))
        headers = {name.lower(): value for name, value in incoming.headers.items()}
        request = Request(incoming.path_qs, headers, body, json.loads(body), Caller())
        async with script.send(request) as reply:
            content = b"".join([chunk async for chunk in reply.chunks])
        if not trouble:
            return web.Response(headers=reply.headers, body=content)
        response = web.StreamResponse(headers=reply.headers)
        await response.prepare(incoming)
        await response.write(content[: len(content) // 2])
        if incoming.transport:
            incoming.transport.close()
        return response

    async def start() -> web.ServerRunner:
        runner = web.ServerRunner(
            web.Server(handle, logger=logging.Logger("quiet", 100)), shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
