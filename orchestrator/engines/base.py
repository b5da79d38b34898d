"""The protocols that every engine implements.

A box is one container, pod or local folder in which a harness runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from orchestrator.errors import EngineError
from sandbox.contract.checks import Entrypoint
from sandbox.link import Wire

__all__ = [
    "MAX_EXPORT_BYTES",
    "MAX_EXPORT_FILES",
    "Box",
    "BoxExit",
    "Engine",
    "ExportTooLargeError",
    "Finding",
    "Leftover",
    "SetupCheckout",
    "disk_finding",
]

MAX_EXPORT_BYTES = 5 << 30
"""A safety limit. The harness trims the work to less than this."""
MAX_EXPORT_FILES = 1_000_000


class ExportTooLargeError(EngineError):
    def __init__(self, limit: str, member: str) -> None:
        super().__init__(f"The run left over {limit} in /{member.partition('/')[0]}.")


@dataclass(frozen=True)
class SetupCheckout:
    """The repository that `sandbox.setup` runs in, so that it can read manifests and lock files."""

    archive: Path
    """The archive's name stands for its contents."""
    project_folder: str


@dataclass(frozen=True)
class Leftover:
    """A container, volume, image or pod that an ended bench process left behind."""

    kind: str
    name: str
    run_id: str | None
    remove: Callable[[], None]


@dataclass(frozen=True)
class Finding:
    """The result of one of `bench doctor`'s checks. An error would stop a run."""

    check: str
    status: Literal["ok", "warning", "error"]
    detail: str
    fix: str | None = None
    """The remedy, unless `detail` already gives it."""


def disk_finding(place: str, free_bytes: int) -> Finding:
    detail = f"{free_bytes / (1 << 30):.1f} GiB free for {place}"
    if free_bytes >= MAX_EXPORT_BYTES:
        return Finding("disk", "ok", detail)
    fix = "Free some space, for example with `bench clean --images --cache` or `bench prune`."
    return Finding("disk", "error" if free_bytes < 200 << 20 else "warning", detail, fix)


@dataclass(frozen=True)
class BoxExit:
    """How a box ended, as the engine saw it."""

    out_of_memory: bool
    stderr: str
    survived_oom: bool = False
    """Whether the box kept running after memory ran out, so that something else ended it."""


class Box(Protocol):
    """An environment that runs one harness, and is used only once."""

    keep: bool
    """Set this to keep the box when `Engine.box` exits, so that `Engine.reopen` can find it."""

    @property
    def wire(self) -> Wire:
        """The harness's stdin and stdout."""

    async def stop(self) -> BoxExit:
        """End everything that runs in the box, and keep its files."""

    async def export(self, folder: Path, archive: Path) -> None:
        """Write a top-level folder of the box, under its own name, to a gzipped tar."""

    async def snapshot(self) -> str:
        """Save the box's files, except `/out` and `/work`, until `Engine.discard`."""


class Engine(Protocol):
    """Starts boxes for one set of sandbox settings, and cleans up after them."""

    @property
    def kind(self) -> Literal["isolated", "local"]: ...

    @property
    def recipe(self) -> str | None:
        """A digest of the tools that a task finds in a box, once prepared, if they are known."""

    @property
    def earlier_recipes(self) -> Sequence[str]:
        """What `recipe` was for the same image while bench went by an engine's id for it."""

    @property
    def image(self) -> str | None:
        """The image's tag, once prepared, if there is one."""

    @property
    def claude_code_version(self) -> str:
        """The version of the Claude Code that is the Worker in a box, once prepared."""

    @property
    def image_id(self) -> str | None: ...

    @property
    def notes(self) -> Sequence[str]:
        """Notes for each run's report on any isolation or limit that the boxes lack."""

    @property
    def can_snapshot(self) -> bool: ...

    @property
    def workdir(self) -> str | None:
        """`sandbox.workdir` as an absolute path that the box's user can write to, once prepared."""

    @property
    def entrypoint(self) -> Entrypoint | None:
        """The ENTRYPOINT of the user's image, once prepared. No box starts it unasked."""

    def prepare(self) -> str | None:
        """Do the slow set-up that all boxes share, and return the image's tag if there is one."""

    def box(
        self, run_id: str, snapshot: str | None = None, beside: Box | None = None
    ) -> AbstractAsyncContextManager[Box]:
        """Start a fresh box, and destroy it afterwards. A run's boxes have the same paths.

        A box that starts from a snapshot may share the network of a running one, `beside`.
        """

    def reopen(self, run_id: str) -> AbstractAsyncContextManager[Box | None]:
        """Yield the oldest box that a killed bench left for a run, stopped and with no wire.

        That is the Worker's, unless scoring had begun. Afterwards the boxes and snapshots that
        were left are removed. After an error they stay, since they may hold paid work.
        """

    async def discard(self, snapshot: str) -> None:
        """Remove a snapshot, if it is still there."""

    def leftovers(self, *, images: bool) -> list[Leftover]:
        """Return the leftovers of this user's ended processes, with idle images if asked."""

    def examine(self) -> list[Finding]:
        """Check that a box could start, without building anything."""
