"""A pod as a box. Every command runs in the keeper's container, out of the Worker's reach."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import TypeVar

from structlog import get_logger

from orchestrator.engines import archives
from orchestrator.engines.base import BoxExit, ExportTooLargeError
from orchestrator.engines.kubernetes import status
from orchestrator.engines.kubernetes.api import Api, Stream
from orchestrator.engines.kubernetes.manifests import HARNESS, KEEPER, VOLUME, command
from orchestrator.engines.threads import in_thread
from orchestrator.errors import EngineError

__all__ = ["NO_SNAPSHOT", "LostPodError", "Pod"]

NO_SNAPSHOT = "A pod's file system cannot be kept as a snapshot. Use `--engine docker` for this."
_SILENT_SECONDS = 120
_RETRY_PAUSES = (0.5, 2, 5, 15, 30, 60, 60, 60, 60)
_Result = TypeVar("_Result")

log = get_logger(__name__)


class LostPodError(EngineError):
    """The pod's files are gone."""


class Pod:
    wire: Stream
    keep = False

    def __init__(self, api: Api, name: str) -> None:
        self._api = api
        self._name = name
        self._ending: BoxExit | None = None

    async def attach(self, stack: AsyncExitStack, environment: Mapping[str, str]) -> None:
        """Open the wire until `stack` closes. Variables go over it, to stay out of the spec."""

        async def attempt() -> None:
            link = self._api.execute(self._name, KEEPER, command("link"))
            self.wire = await stack.enter_async_context(link)
            variables = json.dumps(environment).encode()
            await self.wire.write(len(variables).to_bytes(4) + variables)

        await self._with_retries(attempt)

    async def output(self, *role: str) -> str:
        """Return what a short command prints."""

        async def attempt() -> str:
            output = b""
            async with (
                asyncio.timeout(_SILENT_SECONDS),
                self._api.execute(self._name, KEEPER, command(*role)) as stream,
            ):
                while data := await stream.read():
                    output += data
            if (stream.status or {}).get("status") != "Success":
                raise EngineError(stream.error_text)
            return output.decode(errors="replace")

        return await self._with_retries(attempt)

    async def stop(self) -> BoxExit:
        if not self._ending:
            wire: Stream | None = getattr(self, "wire", None)
            dropped = wire and wire.ended and not wire.status
            await self.output("stop")
            # The node also reports OOMKilled if only a child was killed, at any earlier time.
            out_of_memory = await self._harness_ended() == "OOMKilled" and not dropped
            stderr = wire.stderr.decode(errors="replace") if wire else ""
            if dropped:
                stderr += f"\nThe cluster dropped the stream to the pod {self._name}."
            log.debug("box_stopped", pod=self._name, oom_killed=out_of_memory)
            self._ending = BoxExit(out_of_memory, stderr.strip())
        return self._ending

    async def snapshot(self) -> str:
        raise EngineError(NO_SNAPSHOT)

    async def export(self, folder: Path, archive: Path) -> None:
        loop = asyncio.get_running_loop()

        async def attempt() -> None:
            role = command("export", VOLUME, str(folder))
            async with self._api.execute(self._name, KEEPER, role) as stream:
                chunks = _ChunkReader(
                    lambda: asyncio.run_coroutine_threadsafe(read_more(stream), loop).result()
                )
                await in_thread(lambda: archives.save(chunks.read, archive))

        async def read_more(stream: Stream) -> bytes:
            if data := await asyncio.wait_for(stream.read(), _SILENT_SECONDS):
                return data
            raise EngineError(stream.error_text)

        await self._with_retries(attempt)

    async def _harness_ended(self) -> str:
        """Wait until the node reports the end of the harness, and return the reason."""
        try:
            async with (
                asyncio.timeout(_SILENT_SECONDS),
                aclosing(self._api.watch(self._name)) as changes,
            ):
                async for pod in changes:
                    self._raise_if_lost(status.loss_reason(pod))
                    if pod and (end := status.ended(pod, HARNESS)):
                        return str(end.get("reason"))
        except TimeoutError:
            pass
        raise EngineError(f"The node did not report that the pod {self._name} has stopped.")

    async def _with_retries(self, attempt: Callable[[], Awaitable[_Result]]) -> _Result:
        """Retry while the pod exists, since it may hold paid work."""
        pauses = iter(_RETRY_PAUSES)
        while True:
            try:
                return await attempt()
            except ExportTooLargeError:
                raise
            except (EngineError, OSError) as error:
                self._raise_if_lost(status.loss_reason(await self._api.pod(self._name)))
                if not (pause := next(pauses, 0)):
                    why = str(error) or "it does not answer"
                    raise EngineError(f"`exec` in the pod {self._name} failed: {why}") from error
                log.debug("pod_exec_retry", pod=self._name, error=str(error), wait=pause)
                await asyncio.sleep(pause)

    def _raise_if_lost(self, lost: str | None) -> None:
        if lost:
            raise LostPodError(f"The pod {self._name} {lost}.")


class _ChunkReader:
    """Reads the keeper's length-prefixed chunks as one stream. Only an empty chunk ends it."""

    def __init__(self, read_more: Callable[[], bytes]) -> None:
        self._read_more = read_more
        self._unread = bytearray()
        self._left = 0
        self._ended = False

    def read(self, size: int) -> bytes:
        if not self._left and not self._ended:
            self._left = int.from_bytes(self._take(4))
            self._ended = not self._left
        data = self._take(min(size, self._left))
        self._left -= len(data)
        return data

    def _take(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._unread += self._read_more()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data
