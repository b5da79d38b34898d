"""What runs beside a Harbor task's Worker: the image's ENTRYPOINT, and servers left running."""

from __future__ import annotations

import asyncio
import os
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox import processes
from sandbox.contract.checks import CommandReport, Entrypoint, Servers
from sandbox.pauses import now

__all__ = ["end_claude_code", "find_servers", "start_entrypoint"]

HEALTHY_SECONDS = 300
SETTLE_SECONDS = 20
"""An entrypoint such as a supervisor never runs its arguments. It gets this long to start."""

_IDLE = ["sleep", "infinity"]
_ARGUMENTS = ["sh", "-c", " ".join(_IDLE)]
"""Harbor gives every entrypoint these."""
_POLL_SECONDS = 0.1


async def start_entrypoint(entrypoint: Entrypoint) -> CommandReport:
    """Start the image's ENTRYPOINT, and return once it is ready or has failed. It keeps running."""
    # Through bash, so that a missing program is exit code 127.
    argv = ["bash", "-c", 'exec "$@"', "bash", *entrypoint.argv, *_ARGUMENTS]
    with tempfile.TemporaryFile("a+b") as output:
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=entrypoint.folder, stdout=output, stderr=output, start_new_session=True
        )
        deadline = now() + (HEALTHY_SECONDS if entrypoint.health_check else SETTLE_SECONDS)
        ready = False
        while not (ready or process.returncode) and now() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            ready = await _is_ready(entrypoint, process)
        never_healthy = entrypoint.health_check and not ready and not process.returncode
        exit_code = None if never_healthy else process.returncode or 0
        return CommandReport(exit_code=exit_code, output=processes.tail(output))


async def _is_ready(entrypoint: Entrypoint, process: asyncio.subprocess.Process) -> bool:
    if entrypoint.health_check:
        check = await asyncio.create_subprocess_exec(
            *("bash", "-c", entrypoint.health_check),
            cwd=entrypoint.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with suppress(TimeoutError):
            return await asyncio.wait_for(check.wait(), SETTLE_SECONDS) == 0
        return False
    commands = (each.as_dict(["cmdline"])["cmdline"] for each in _descendants())
    with suppress(psutil.NoSuchProcess):
        return process.returncode == 0 or _IDLE in commands
    return False


async def end_claude_code() -> None:
    """Kill Claude Code and the commands that it is waiting for. What it let go of keeps running."""
    doomed = []
    for process in _descendants():
        with suppress(psutil.Error):
            if Path(process.exe()).parts[-2:] == ("_bundled", "claude"):
                doomed += [process, *process.children(recursive=True)]
    await processes.end(lambda: doomed)


def find_servers() -> Servers:
    """Return where programs other than the harness wait for connections in this container."""
    ports: set[int] = set()
    socket_files: set[str] = set()
    for each in psutil.net_connections("all"):
        is_bound_udp = each.type == socket.SOCK_DGRAM and not each.raddr
        if each.pid == os.getpid() or not each.laddr:
            continue
        if isinstance(each.laddr, str):
            socket_files.add(each.laddr)
        elif each.status == psutil.CONN_LISTEN or is_bound_udp:
            ports.add(each.laddr.port)
    return Servers(sorted(ports), sorted(socket_files))


def _descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)
