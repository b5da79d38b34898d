"""The Docker engine: one confined container for each box."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from docker.utils import version_lt
from structlog import get_logger

from orchestrator.config.models import CLAUDE_CODE_VERSION
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import leftovers, owner
from orchestrator.engines.base import Box, Finding, Leftover, SetupCheckout, disk_finding
from orchestrator.engines.connection import as_engine_error, connect
from orchestrator.engines.container import MAX_PROCESSES, PYTHON, Container, call, run_once
from orchestrator.engines.image import Image, NotBuiltError
from orchestrator.engines.owner import OWNER_LABEL, RUN_LABEL
from orchestrator.errors import BenchError, EngineError
from sandbox.contract.checks import Entrypoint

__all__ = ["MAX_PROCESSES", "RUN_LABEL", "DockerEngine"]

_GATHER_SECONDS = 120
"""A harness that has lost its host gathers the work, and then ends by itself."""
_OLDEST_API = "1.41"
_LIMITS = {
    "MemoryLimit": "`sandbox.memory`",
    "CpuCfsQuota": "`sandbox.cpus`",
    "PidsLimit": "the limit on processes",
}
_ROOT_NOTE = (
    "The Worker and the checks ran as root in their containers, and could alter the harness."
)
_FREE_BYTES = "import sandbox.harness, shutil; print(shutil.disk_usage('/').free)"
log = get_logger(__name__)


class DockerEngine:
    """The engine that `DOCKER_HOST` or the current Docker context names.

    Raises:
        EngineError: If it does not answer.
    """

    kind: Literal["isolated"] = "isolated"
    can_snapshot = True

    def __init__(
        self,
        settings: SandboxSettings,
        hidden: Collection[Path] = (),
        checkout: SetupCheckout | None = None,
        release: str | None = None,
    ) -> None:
        self._checkout = checkout
        self._release = release
        self.claude_code_version = CLAUDE_CODE_VERSION
        self._settings = settings
        self._hidden = hidden
        self._api, self._address = connect()
        self.image = self.image_id = self.recipe = ""
        self.earlier_recipes: list[str] = []
        self.workdir: str | None = None
        self.entrypoint: Entrypoint | None = None
        self.notes = [_ROOT_NOTE] if settings.user == "root" else []

    def prepare(self) -> str:
        with as_engine_error("The image could not be built"):
            self.notes += [note for note in self._shortfalls() if note not in self.notes]
            image = Image(self._api, self._settings, self._hidden, self._checkout, build=True)
            if self._release:
                self.claude_code_version = image.add_claude_code(self._release)
            self.image_id = image.ensure()
            leftovers.claim_image(self._api, self.image_id)
        self.image, self.recipe, self.workdir = image.top.tag, image.recipe, image.workdir
        self.entrypoint, self.earlier_recipes = image.entrypoint, image.earlier_recipes
        return self.image

    @asynccontextmanager
    async def box(
        self, run_id: str, snapshot: str | None = None, beside: Box | None = None
    ) -> AsyncIterator[Box]:
        assert beside is None or isinstance(beside, Container)
        box = Container(self._api, run_id)
        try:
            await call(lambda: box.start(snapshot or self.image_id, self._settings, beside))
            yield box
        finally:
            try:
                await call(box.destroy)
            except EngineError as error:
                message = f"A container of {run_id} could not be removed: {error}"
                log.warning("container_not_removed", message=message, run_id=run_id)

    @asynccontextmanager
    async def reopen(self, run_id: str) -> AsyncIterator[Box | None]:
        api, mine = self._api, {"label": f"{RUN_LABEL}={run_id}"}
        left = await call(lambda: api.containers(all=True, filters=mine))  # The newest first.
        snapshots = await call(lambda: api.images(filters=mine))
        for each in left:
            maker = each["Labels"].get(OWNER_LABEL, "")
            if (
                each["State"] == "running"
                and maker != owner.current()
                and owner.state(maker) == "live"
            ):
                raise EngineError(f"Another bench is still making run {run_id}.")
            await call(partial(leftovers.claim_container, api, each))
        boxes = [Container(api, run_id, each["Id"]) for each in left]
        for box in boxes:
            await box.stop(grace_seconds=_GATHER_SECONDS)
        yield boxes[-1] if boxes else None
        for box in boxes:
            await call(box.destroy)
        for snapshot in snapshots:
            await self.discard(snapshot["Id"])

    async def discard(self, snapshot: str) -> None:
        await call(lambda: leftovers.remove(self._api.remove_image, snapshot))

    def leftovers(self, *, images: bool) -> list[Leftover]:
        with as_engine_error():
            return leftovers.find(self._api, images=images)

    def examine(self) -> list[Finding]:
        with as_engine_error():
            version = self._api.version()
            name = "Podman" if "Podman" in str(version.get("Components")) else "Docker"
            found = [Finding("engine", "ok", f"{name} {version['Version']} at {self._address}")]
            fix = "Use Docker 20.10 or later. If it is rootless, delegate cgroup v2 to its user."
            found += [Finding("engine", "warning", note, fix) for note in self._shortfalls()]
        try:
            with as_engine_error():
                image = Image(self._api, self._settings, self._hidden, self._checkout, build=False)
                code, output = run_once(self._api, image.ensure(), [*PYTHON, "-c", _FREE_BYTES])
        except NotBuiltError:
            fix = "The first run builds it. To do that now: `bench build [FILE]`."
            return [*found, Finding("image", "warning", "It is not built yet.", fix)]
        except BenchError as error:
            return [*found, Finding("image", "error", str(error))]
        if code or not output.isdecimal():
            fix = f"Remove it with `docker rmi {image.top.tag}`, and run `bench build`."
            return [*found, Finding("image", "error", f"The harness does not start: {output}", fix)]
        started = Finding("image", "ok", f"{image.top.tag} starts")
        return [*found, started, disk_finding("the engine", int(output))]

    def _shortfalls(self) -> list[str]:
        info = self._api.info()
        if info["OSType"] != "linux":
            raise EngineError(f"The engine at {self._address} does not run Linux containers.")
        lacking = [limit for key, limit in _LIMITS.items() if not info.get(key, True)]
        notes = [f"The engine does not enforce {', '.join(lacking)}."] if lacking else []
        if version_lt(self._api.api_version, _OLDEST_API):
            notes.append("The engine is older than Docker 20.10.")
        return notes
