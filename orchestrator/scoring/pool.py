"""Runs an async function on the items of a list, a few at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from orchestrator.errors import BenchError

__all__ = ["run_concurrently"]

_Item = TypeVar("_Item")


async def run_concurrently(
    items: Sequence[_Item], jobs: int, do: Callable[[_Item], Awaitable[None]]
) -> None:
    """Call `do` on each item, at most `jobs` at once. The first error stops all, and is raised."""
    queue = iter(items)

    async def work_through_queue() -> None:
        for item in queue:
            await do(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in items[:jobs]:
                group.create_task(work_through_queue())
    except* BenchError as errors:
        raise errors.exceptions[0] from None
