"""The harness's children: running them, ending them and keeping them away from the harness."""

from __future__ import annotations

import asyncio
import ctypes
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from sandbox.contract.checks import CommandReport
from sandbox.pauses import now, paused_since

__all__ = ["end", "end_all", "reap_orphans", "run", "run_into", "tail", "take_charge"]

OUTPUT_BYTES = 20_000
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def take_charge() -> None:
    """Adopt every orphan, and put the harness out of its children's reach.

    In a container the harness is process 1, which only the signals that it handles can reach
    from inside, so a Worker's `pkill python` spares it. Not being dumpable closes its `/proc`
    entry, and with it the link. Its death is therefore never the Worker's doing.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


async def reap_orphans() -> None:
    """Collect adopted processes that ended, which would count against the process limit."""
    while True:
        ended = [child.pid for child in psutil.Process().children() if not _alive(child)]
        await asyncio.sleep(0.25)  # By then asyncio has collected those that it waits for.
        for pid in ended:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)


async def end_all() -> None:
    """Kill every descendant, and return when none can write any more."""
    await end(lambda: psutil.Process().children(recursive=True))


async def end(find: Callable[[], list[psutil.Process]]) -> None:
    """Kill the processes that `find` returns, until none of them is alive."""
    while alive := [each for each in find() if _alive(each)]:
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        await asyncio.sleep(0.01)


async def run(argv: list[str], cwd: Path, timeout_seconds: float) -> CommandReport:
    """Run a command, and keep the end of what it printed."""
    with tempfile.TemporaryFile() as output:
        exit_code = await run_into(output, argv, cwd, timeout_seconds)
        return CommandReport(exit_code=exit_code, output=tail(output))


def tail(output: IO[bytes]) -> str:
    """Return the end of what a command has printed into a file."""
    output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_BYTES))
    return output.read(OUTPUT_BYTES).decode(errors="replace")


async def run_into(
    output: IO[bytes], argv: list[str], cwd: Path, timeout_seconds: float
) -> int | None:
    """Run a command, and return its exit code or None if it ran out of time.

    The output is a file, since a pipe would stay open as long as any process that the command left.

    Raises:
        InterruptedError: If the box was frozen meanwhile, which can set off the command's timers.
    """
    began = now()
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=cwd, stdout=output, stderr=output, start_new_session=True
    )
    try:
        exit_code = await asyncio.wait_for(process.wait(), timeout_seconds)
    except TimeoutError:
        await end_all()
        exit_code = None
    if seconds := paused_since(began):
        raise InterruptedError(f"the box stood still for {seconds:.0f} s while a command ran")
    return exit_code


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
