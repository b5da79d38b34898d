"""Blocking steps of engines, kept off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

__all__ = ["in_thread"]

_Result = TypeVar("_Result")
# asyncio's own pool is sized by the cores, so a few long exports would hold up every other run.
_THREADS = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="engine")


async def in_thread(step: Callable[[], _Result]) -> _Result:
    """Run a blocking step to its end even if cancelled, so that no box is lost track of."""
    thread = asyncio.get_running_loop().run_in_executor(_THREADS, step)
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        while not thread.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([thread])
        thread.exception()  # Or asyncio logs it.
        raise
