"""Runs the engines' blocking calls in threads, off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from orchestrator.interrupts import uncancellable

__all__ = ["in_thread"]

_Result = TypeVar("_Result")
# asyncio's own pool is sized by the cores, so a few long exports would hold up every other run.
_THREADS = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="engine")


async def in_thread(step: Callable[[], _Result]) -> _Result:
    """Run a blocking call to its end even if cancelled, so that every box is accounted for."""
    return await uncancellable(asyncio.get_running_loop().run_in_executor(_THREADS, step))
