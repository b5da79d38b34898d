"""Starting and deleting pods. The cluster places and queues them; this only waits."""

from __future__ import annotations

import asyncio
import math
import resource
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, TypeVar

from structlog import get_logger

from orchestrator.config.kubernetes import ClusterSettings
from orchestrator.engines.kubernetes import status
from orchestrator.engines.kubernetes.api import PODS, Api, ApiError, Json
from orchestrator.engines.kubernetes.manifests import KEEPER
from orchestrator.engines.kubernetes.status import Obstacle
from orchestrator.engines.owner import RUN_LABEL
from orchestrator.errors import EngineError
from orchestrator.interrupts import to_its_end

__all__ = ["Cluster", "NoPlaceError", "blocking"]

_Result = TypeVar("_Result")
_AGAIN_SECONDS = 15
"""The patience that is left after one pod has waited in vain, until another starts."""

log = get_logger(__name__)


class NoPlaceError(EngineError):
    """A pod waited, and might have started later."""


def blocking(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine for a caller that cannot await, inside an event loop or not."""
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    if not loop:
        return asyncio.run(work)  # In this thread, a Ctrl-C lets it clean up.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()


class Cluster:
    """What the engines of one command share."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.api = Api(settings)
        self.version = ""
        self.pushed: set[str] = set()
        self.images: dict[str, Json] = {}
        """What was seen of each image, by name."""
        self.network_gaps: list[str] | None = None
        self._running = 0
        self._last_running = 0.0
        self._gave_up = False
        self._told: set[str] = set()
        self._undeleted: dict[str, str] = {}
        if "memory" in settings.requests:
            log.warning("With `requests.memory` set, a full node can end a run as `memory`.")
        # A run holds about five sockets, and a shell's usual limit is 256 or 1024.
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, 10_240)), most))

    @asynccontextmanager
    async def pod(
        self,
        manifest: Json,
        patience: float | None = None,
        spared: Callable[[], bool] = lambda: False,
    ) -> AsyncIterator[Json]:
        """Give a pod once it runs, and delete it afterwards.

        Args:
            manifest: The pod.
            patience: How long to wait at most, even behind our own pods.
            spared: Asked afterwards whether to leave the pod.
        """
        name, run = manifest["metadata"]["name"], manifest["metadata"]["labels"][RUN_LABEL]
        if run in self._undeleted:  # Or a resume could take the last try's work for this one's.
            await self.delete(self._undeleted[run])
            self._undeleted.pop(run, None)
        try:
            pod = await self._start(manifest, patience)
            self._running, self._gave_up = self._running + 1, False
            try:
                yield pod
            finally:
                self._running, self._last_running = self._running - 1, time.monotonic()
        finally:
            try:
                if not spared():
                    await to_its_end(self.delete(name))
            except EngineError as error:
                self._undeleted[run] = name
                log.warning(f"The pod {name} could not be deleted. {error}")

    async def delete(self, name: str) -> None:
        try:
            await self.api.call("DELETE", f"{PODS}/{name}", brief=True)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _start(self, manifest: Json, patience: float | None) -> Json:
        name, since, pause = manifest["metadata"]["name"], time.monotonic(), 0.5
        last: Obstacle | None = None

        def bear(obstacle: Obstacle) -> None:
            nonlocal last, since
            last, since = obstacle, since if obstacle.is_like(last) else time.monotonic()
            self._bear(obstacle, since, patience)

        while obstacle := await to_its_end(self._create(manifest)):
            bear(obstacle)
            await asyncio.sleep(pause := min(2 * pause, 10))
        async with aclosing(self.api.watch(name)) as changes:
            async for pod in changes:
                if (lost := status.loss(pod)) or not pod:
                    raise EngineError(f"Before it could be used, the pod {name} {lost}.")
                if "running" in status.state(pod, KEEPER).get("state", {}):
                    return pod
                bear(status.obstacle(pod))
        raise AssertionError("a watch has no end")

    async def _create(self, manifest: Json) -> Obstacle | None:
        try:
            await self.api.call("POST", PODS, manifest, brief=True)
        except ApiError as error:
            if error.may_pass:
                return Obstacle(str(error), seconds=120)
            if obstacle := status.quota_obstacle(str(error)):
                return obstacle
            if error.reason != "AlreadyExists":  # That is our own, whose answer was lost.
                raise
        return None

    def _bear(self, obstacle: Obstacle, since: float, patience: float | None) -> None:
        """Go on waiting, or raise. A queue behind our own pods will move, so it has no limit."""
        now, in_line = time.monotonic(), obstacle.queued and not patience
        limit = min(patience or math.inf, self.settings.pending_seconds, obstacle.seconds)
        if in_line:
            since = now if self._running else max(since, self._last_running)
            limit = min(limit, _AGAIN_SECONDS) if self._gave_up else limit
        text = obstacle.text or "The pod has not started."
        if not obstacle.seconds:
            raise EngineError(f"{text}\n{obstacle.advice}")
        if now - since >= limit:
            self._gave_up |= in_line
            raise NoPlaceError(
                f"{text}\nGave up after {now - since:.0f} s. {obstacle.advice}".strip()
            )
        if obstacle.text and (kind := obstacle.text.partition(":")[0]) not in self._told:
            self._told.add(kind)
            log.warning(f"Waiting, on no run's clock. {text}")
