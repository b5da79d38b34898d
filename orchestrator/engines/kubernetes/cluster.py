"""Starts and deletes pods. The cluster schedules and queues them, and bench only waits."""

from __future__ import annotations

import asyncio
import math
import resource
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, TypeVar

from structlog import get_logger

from orchestrator.config.kubernetes import ClusterSettings
from orchestrator.engines.kubernetes import status
from orchestrator.engines.kubernetes.api import PODS, Api, ApiError, Json
from orchestrator.engines.kubernetes.manifests import KEEPER, owned_by
from orchestrator.engines.kubernetes.status import Obstacle
from orchestrator.engines.owner import RUN_LABEL
from orchestrator.errors import EngineError
from orchestrator.interrupts import uncancellable
from sandbox import pauses

__all__ = ["Cluster", "PodPendingError", "blocking"]

_Result = TypeVar("_Result")
_SHORT_WAIT_SECONDS = 15
"""How long a queued pod waits after another has given up, until some pod starts."""

log = get_logger(__name__)


class PodPendingError(EngineError):
    """A pod did not start in the time allowed, but might have started later."""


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
    """The connection, image facts and pod queue that the engines of one command share."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.api = Api(settings)
        self.version = ""
        self.pushed: set[str] = set()
        self.images: dict[str, Json] = {}
        """The facts that a probe pod found in each image, by the image's name."""
        self.network_gaps: list[str] | None = None
        self.deny_all: Json | None = None
        """The deny-all policy as the cluster holds it, once it has been created."""
        self._running = 0
        self._last_running = 0.0
        self._gave_up = False
        self._announced: set[str] = set()
        self._undeleted: dict[str, str] = {}
        if "memory" in settings.requests:
            log.warning(
                "memory_request_set",
                message="With `requests.memory` set, a full node can end a run as `memory`.",
            )
        # A run holds about five sockets, and a shell's usual limit is 256 or 1024.
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, 10_240)), most))

    @asynccontextmanager
    async def pod(
        self,
        manifest: Json,
        patience: float | None = None,
        keep: Callable[[], bool] = lambda: False,
    ) -> AsyncIterator[Json]:
        """Start a pod, yield it once it runs, and delete it afterwards.

        Args:
            manifest: The pod.
            patience: The most seconds to wait, even behind our own pods.
            keep: Called afterwards. The pod is kept if it returns True.
        """
        name, run = manifest["metadata"]["name"], manifest["metadata"]["labels"][RUN_LABEL]
        if self.deny_all:
            manifest = owned_by(self.deny_all, manifest)
        if run in self._undeleted:  # A resume could mistake that pod's work for this attempt's.
            await self.delete(self._undeleted[run])
            self._undeleted.pop(run, None)
        try:
            pod = await self._start(manifest, patience)
            log.debug("box_started", pod=name, node=pod["spec"].get("nodeName"))
            self._running += 1
            self._gave_up = False
            try:
                yield pod
            finally:
                self._running -= 1
                self._last_running = pauses.now()
        finally:
            try:
                if not keep():
                    await uncancellable(self.delete(name))
            except EngineError as error:
                self._undeleted[run] = name
                log.warning(
                    "pod_not_deleted",
                    message=f"The pod {name} could not be deleted. {error}",
                    pod=name,
                )

    async def delete(self, name: str) -> None:
        try:
            await self.api.call("DELETE", f"{PODS}/{name}", brief=True)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _start(self, manifest: Json, patience: float | None) -> Json:
        name, since, pause = manifest["metadata"]["name"], pauses.now(), 0.5
        last: Obstacle | None = None

        def check_wait(obstacle: Obstacle) -> None:
            nonlocal last, since
            if not obstacle.is_like(last):
                since = pauses.now()
            last = obstacle
            self._check_wait(obstacle, since, patience)

        while obstacle := await uncancellable(self._create(manifest)):
            check_wait(obstacle)
            await asyncio.sleep(pause := min(2 * pause, 10))
        async with aclosing(self.api.watch(name)) as changes:
            async for pod in changes:
                if (lost := status.loss_reason(pod)) or not pod:
                    raise EngineError(f"Before it could be used, the pod {name} {lost}.")
                if "running" in status.state(pod, KEEPER).get("state", {}):
                    return pod
                check_wait(status.obstacle(pod))
        raise AssertionError("a watch has no end")

    async def _create(self, manifest: Json) -> Obstacle | None:
        try:
            await self.api.call("POST", PODS, manifest, brief=True)
        except ApiError as error:
            if error.retryable:
                return Obstacle(str(error), seconds=120)
            if obstacle := status.quota_obstacle(str(error)):
                return obstacle
            # If the pod exists, an earlier try created it and the answer was lost.
            if error.reason != "AlreadyExists":
                raise
        return None

    def _check_wait(self, obstacle: Obstacle, since: float, patience: float | None) -> None:
        """Raise if a pod has waited too long for an obstacle, and otherwise tell the user once."""
        text = obstacle.text or "The pod has not started."
        if not obstacle.seconds:
            raise EngineError(f"{text}\n{obstacle.advice}")
        now, in_queue = pauses.now(), obstacle.queued and not patience
        limit = min(patience or math.inf, self.settings.pending_seconds, obstacle.seconds)
        if in_queue:
            # The queue will move when one of our own pods ends, so time behind them is not counted.
            since = now if self._running else max(since, self._last_running)
            if self._gave_up:
                limit = min(limit, _SHORT_WAIT_SECONDS)
        if now - since >= limit:
            self._gave_up |= in_queue
            raise PodPendingError(
                f"{text}\nGave up after {now - since:.0f} s. {obstacle.advice}".strip()
            )
        if obstacle.text and (kind := obstacle.text.partition(":")[0]) not in self._announced:
            self._announced.add(kind)
            log.warning("pod_waiting", message=f"Waiting, on no run's clock. {text}")
