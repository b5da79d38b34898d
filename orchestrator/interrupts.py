"""Stopping cleanly on Ctrl-C, SIGTERM and a closed terminal."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sandbox import pauses

__all__ = ["restoring_signal_handlers", "run_interruptibly", "treat_as_ctrl_c", "uncancellable"]

_Result = TypeVar("_Result")


def treat_as_ctrl_c() -> None:
    """Make SIGINT, SIGTERM and SIGHUP raise `KeyboardInterrupt`."""
    for number in _signals():
        signal.signal(number, signal.default_int_handler)


@contextmanager
def restoring_signal_handlers() -> Iterator[None]:
    """Put the present handlers of SIGINT, SIGTERM and SIGHUP back afterwards."""
    handlers = {number: signal.getsignal(number) for number in _signals()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is not handler:
                signal.signal(number, handler)


def run_interruptibly(work: Coroutine[Any, Any, None]) -> None:
    """Run `work`. The first signal cancels it and raises `KeyboardInterrupt`.

    Later signals are ignored from then on, so that they cannot cut the caller's clean-up short. A
    caller whose process lives on undoes that with `restoring_signal_handlers`.
    """
    signals = _signals()

    def set_handlers(handler: Any) -> None:
        for number in signals:
            signal.signal(number, handler)

    async def main() -> None:
        task = asyncio.create_task(work)

        def stop(*_: object) -> None:
            set_handlers(signal.SIG_IGN)
            task.get_loop().call_soon_threadsafe(task.cancel)

        set_handlers(stop)
        await task

    to_restore = {number: signal.getsignal(number) for number in signals}
    try:
        pauses.run(main())
    except asyncio.CancelledError:
        to_restore.clear()
        raise KeyboardInterrupt from None
    finally:
        for number, handler in to_restore.items():
            signal.signal(number, handler)


async def uncancellable(work: Awaitable[_Result]) -> _Result:
    """Await `work`, and hold back any cancellation until `work` has finished."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # asyncio would log an exception that nobody retrieved.
        raise


def _signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []  # Only the main thread can handle signals.
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
