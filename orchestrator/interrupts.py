"""Stopping in good order on Ctrl-C, SIGTERM and a closed terminal."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

__all__ = ["run_interruptibly", "to_its_end", "treat_as_ctrl_c"]

_Result = TypeVar("_Result")


def treat_as_ctrl_c() -> None:
    """Make each of these signals raise `KeyboardInterrupt`."""
    for number in _signals():
        signal.signal(number, signal.default_int_handler)


def run_interruptibly(work: Coroutine[Any, Any, None]) -> None:
    """Cancel `work` on the first signal, and let no later one cut its clean-up short."""

    async def main() -> None:
        task = asyncio.create_task(work)

        def stop(*_: object) -> None:
            for number in before:
                signal.signal(number, signal.SIG_IGN)
            task.get_loop().call_soon_threadsafe(task.cancel)

        for number in before:
            signal.signal(number, stop)
        await task

    before = {number: signal.getsignal(number) for number in _signals()}
    try:
        asyncio.run(main())
    except asyncio.CancelledError:
        before = {}  # They stay ignored for the rest of the way out.
        raise KeyboardInterrupt from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def to_its_end(work: Awaitable[_Result]) -> _Result:
    """Finish `work` however often cancelled meanwhile, and only then give way."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # Or asyncio logs it.
        raise


def _signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []  # No other thread is told of signals.
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
