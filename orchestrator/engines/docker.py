"""The Docker engine: one confined container for each box."""

from __future__ import annotations

import gzip
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import docker
import docker.errors
from docker.context import ContextAPI
from docker.types import LogConfig, Mount
from structlog import get_logger

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import image, owner
from orchestrator.engines.attach import AttachedWire
from orchestrator.engines.base import MAX_EXPORT_BYTES, Box, Ending, ExportTooLargeError
from orchestrator.engines.owner import RUN_LABEL
from orchestrator.engines.threads import in_thread
from orchestrator.errors import EngineError
from sandbox.contract import Layout

__all__ = ["RUN_LABEL", "DockerEngine"]

MAX_PROCESSES = 1024

_CPU_PERIOD = 100_000
_LAYOUT = Layout(Path("/"))
_Result = TypeVar("_Result")
log = get_logger(__name__)


class DockerEngine:
    """The engine that `DOCKER_HOST` or the current Docker context names.

    Raises:
        EngineError: If it does not answer.
    """

    kind: Literal["isolated"] = "isolated"
    notes = ()
    can_snapshot = True

    def __init__(self, settings: SandboxSettings) -> None:
        self.recipe = image.recipe(settings.setup)
        self._settings = settings
        self.image = self.image_id = ""
        self.workdir = settings.workdir
        try:
            self._client = docker.from_env(timeout=600, max_pool_size=64)
        except (docker.errors.DockerException, OSError) as error:
            cause: BaseException = error
            while cause.__context__:
                cause = cause.__context__
            denied = isinstance(cause, PermissionError)
            advice = "Join the group that owns its socket." if denied else "Is it running?"
            problem = f"No Docker engine answers at {_endpoint()}: {cause}. {advice}"
            raise EngineError(problem) from error

    def prepare(self) -> str:
        try:
            self.image = image.ensure(self._client, self._settings.setup)
            self.image_id = str(self._client.images.get(self.image).id)
        except (docker.errors.DockerException, OSError) as error:
            raise EngineError(f"The image could not be built: {error}") from error
        return self.image

    @asynccontextmanager
    async def box(self, run_id: str, snapshot: str | None = None) -> AsyncIterator[Box]:
        box = _Container(self._client.api, run_id)
        try:
            await _call(lambda: box.start(snapshot or self.image_id, self._settings))
            yield box
        finally:
            try:
                await _call(box.destroy)
            except EngineError as error:
                log.warning("A container could not be removed", run=run_id, error=str(error))

    @asynccontextmanager
    async def reopen(self, run_id: str) -> AsyncIterator[Box | None]:
        api, mine = self._client.api, {"label": f"{RUN_LABEL}={run_id}"}
        left = await _call(lambda: api.containers(all=True, filters=mine))  # The newest first.
        snapshots = await _call(lambda: api.images(filters=mine))
        boxes = [_Container(api, run_id, each["Id"]) for each in left]
        for box in boxes:
            await box.stop()
        yield boxes[-1] if boxes else None
        for box in boxes:
            await _call(box.destroy)
        for snapshot in snapshots:
            await self.discard(snapshot["Id"])

    async def discard(self, snapshot: str) -> None:
        def remove() -> None:
            with suppress(docker.errors.NotFound):
                self._client.api.remove_image(snapshot, noprune=True)

        await _call(remove)


class _Container:
    wire: AttachedWire

    def __init__(self, api: docker.APIClient, run_id: str, known_id: str = "") -> None:
        self._api = api
        self._id = known_id
        self._labels = owner.labels(run_id)

    def start(self, tag: str, settings: SandboxSettings) -> None:
        labels = self._labels
        limits = self._api.create_host_config(
            network_mode="bridge" if settings.network == "full" else "none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            # Unlike `nano_cpus`, a quota may exceed what the host has.
            cpu_period=_CPU_PERIOD,
            cpu_quota=round(settings.cpus * _CPU_PERIOD),
            mem_limit=settings.memory,
            memswap_limit=settings.memory,
            pids_limit=MAX_PROCESSES,
            init=False,  # The harness must be process 1.
            log_config=LogConfig(type="none"),  # Or the engine keeps a copy of the whole link.
            mounts=[Mount(str(path), None, labels=labels) for path in (_LAYOUT.out, _LAYOUT.work)],
        )
        self._id = self._api.create_container(
            tag,
            stdin_open=True,
            environment=settings.env,
            use_config_proxy=False,  # The operator's proxy settings can hold a password.
            labels=labels,
            host_config=limits,
        )["Id"]
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self.wire = AttachedWire(self._api.attach_socket(self._id, streams))
        self._api.start(self._id)

    async def stop(self) -> Ending:
        def kill() -> bool:
            with suppress(docker.errors.APIError):  # It has stopped by itself.
                self._api.kill(self._id)
            self._api.wait(self._id, timeout=60)
            return bool(self._api.inspect_container(self._id)["State"]["OOMKilled"])

        out_of_memory = await _call(kill)
        stderr = self.wire.stderr if hasattr(self, "wire") else b""
        return Ending(out_of_memory, stderr.decode(errors="replace"))

    async def snapshot(self) -> str:
        tag = f"snapshot-{secrets.token_hex(8)}"
        config = {"Labels": self._labels}
        await _call(lambda: self._api.commit(self._id, image.NAME, tag, conf=config))
        return f"{image.NAME}:{tag}"

    async def export(self, folder: Path, archive: Path) -> None:
        def copy() -> None:
            chunks, _ = self._api.get_archive(self._id, f"/{folder}")
            with gzip.open(archive, "wb", compresslevel=1) as file:
                for chunk in chunks:
                    file.write(chunk)
                    if file.tell() > MAX_EXPORT_BYTES:
                        raise ExportTooLargeError(folder)

        await _call(copy)

    def destroy(self) -> None:
        if hasattr(self, "wire"):
            self.wire.close()
        if self._id:
            with suppress(docker.errors.NotFound):
                self._api.remove_container(self._id, v=True, force=True)


async def _call(step: Callable[[], _Result]) -> _Result:
    try:
        return await in_thread(step)
    except (docker.errors.DockerException, OSError) as error:
        raise EngineError(f"Docker: {error}") from error


def _endpoint() -> str:
    with suppress(docker.errors.DockerException):
        if context := ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT")):
            return os.environ.get("DOCKER_HOST") or str(context.Host)
    return os.environ.get("DOCKER_HOST", "the current Docker context")
