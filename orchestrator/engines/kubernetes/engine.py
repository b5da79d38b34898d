"""The Kubernetes engine: one pod for each box."""

from __future__ import annotations

import json
import math
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import owner
from orchestrator.engines.base import Box, Finding, Leftover, SetupCheckout
from orchestrator.engines.kubernetes import manifests, probes, status
from orchestrator.engines.kubernetes.api import PODS, ApiError, Json
from orchestrator.engines.kubernetes.cluster import Cluster, PodPendingError, blocking
from orchestrator.engines.kubernetes.images import FACTS, image_name
from orchestrator.engines.kubernetes.manifests import CREATED_AT, HARNESS, KEEPER
from orchestrator.engines.kubernetes.pod import NO_SNAPSHOT, LostPodError, Pod
from orchestrator.engines.owner import OWNER_LABEL, RUN_LABEL
from orchestrator.errors import BenchError, ConfigError, EngineError
from sandbox.contract import Layout

__all__ = ["KubernetesEngine"]

_SPARE_SECONDS = 2 * 3600
_WEEK_SECONDS = 7 * 24 * 3600
_DOCTOR_SECONDS = 120


class KubernetesEngine:
    """The namespace that the cluster file and the kubeconfig name.

    Args:
        cluster: Shared by a command's engines.
        settings: The sandbox.
        hidden: Paths that are no part of an image.
        longest_seconds: The most that a box may be asked to work, if that is known.
    """

    kind: Literal["isolated"] = "isolated"
    can_snapshot = False
    entrypoint = None

    def __init__(
        self,
        cluster: Cluster,
        settings: SandboxSettings,
        hidden: Collection[Path],
        longest_seconds: float | None,
        checkout: SetupCheckout | None = None,
        release: str | None = None,
    ) -> None:
        self._checkout, self._release = checkout, release
        self._cluster, self._api = cluster, cluster.api
        self._settings = settings
        self._hidden = hidden
        self._longest = longest_seconds
        self.image = self.image_id = self.recipe = self.claude_code_version = ""
        self.earlier_recipes: list[str] = []
        self.workdir: str | None = None
        self.notes: list[str] = []

    def prepare(self) -> str:
        blocking(self._prepare(None))
        return self.image

    @asynccontextmanager
    async def box(
        self, run_id: str, snapshot: str | None = None, beside: Box | None = None
    ) -> AsyncIterator[Box]:
        if snapshot:
            raise EngineError(NO_SNAPSHOT)
        manifest = self._manifest(run_id)
        box = Pod(self._api, manifest["metadata"]["name"])
        async with (
            self._cluster.pod(manifest, keep=lambda: box.keep),
            AsyncExitStack() as stack,
        ):
            await box.attach(stack, self._settings.env | {"HOME": str(Layout(Path("/")).home)})
            yield box

    @asynccontextmanager
    async def reopen(self, run_id: str) -> AsyncIterator[Box | None]:
        left = await self._pods(f"{RUN_LABEL}={manifests.run_label(run_id)}")
        left.sort(key=lambda pod: int(pod["metadata"]["annotations"][CREATED_AT]))
        for pod in left:
            maker = pod["metadata"]["labels"][OWNER_LABEL]
            at_work = not status.loss_reason(pod) and not status.ended(pod, HARNESS)
            if at_work and maker != owner.current() and owner.state(maker) == "live":
                raise EngineError(f"Another bench is still making run {run_id}.")
        names = [pod["metadata"]["name"] for pod in left]
        box = None
        if left and "running" in status.state(left[0], KEEPER).get("state", {}):
            claim = {"metadata": {"labels": {OWNER_LABEL: owner.current()}}}
            await self._api.call("PATCH", f"{PODS}/{names[0]}", claim)
            box = Pod(self._api, names[0])
            try:
                await box.stop()
            except LostPodError:
                box = None
        yield box
        for name in names:
            await self._cluster.delete(name)

    async def discard(self, snapshot: str) -> None:
        """There are none."""

    def leftovers(self, *, images: bool) -> list[Leftover]:
        def remove(name: str) -> None:
            blocking(self._cluster.delete(name))

        found = []
        for pod in blocking(self._pods(OWNER_LABEL)):
            about = pod["metadata"]
            maker = owner.state(about["labels"][OWNER_LABEL])
            # A host that was itself a pod never comes back, and a pod that has ended holds nothing.
            if maker == "dead" or (maker == "elsewhere" and status.loss_reason(pod)):
                run_id = about.get("annotations", {}).get(RUN_LABEL) or None
                found.append(Leftover("pod", about["name"], run_id, partial(remove, about["name"])))
        return found

    def examine(self) -> list[Finding]:
        return blocking(self._examine())

    async def _examine(self) -> list[Finding]:
        api, found = self._api, []
        check = "engine"
        try:
            await self._connect()
            where = f"Kubernetes {self._cluster.version} at {api.address}, in `{api.namespace}`"
            found.append(Finding("engine", "ok", where))
            check = "image"
            await self._prepare(_DOCTOR_SECONDS)
            found.append(Finding("image", "ok", f"{self.image} starts"))
            fix = "Use a network plugin that enforces it, and a namespace with no other policy."
            found += [Finding("network", "warning", note, fix) for note in self.notes]
            if not self.notes and self._settings.network != "full":
                found.append(Finding("network", "ok", "The deny-all NetworkPolicy is enforced"))
            check = "engine"
            await api.call("POST", PODS, self._manifest("doctor"), dryRun="All")
        except PodPendingError as error:
            found.append(Finding(check, "warning", str(error)))
        except BenchError as error:
            quota = status.quota_obstacle(str(error)) if isinstance(error, ApiError) else None
            words = f"{quota.text}\n{quota.advice}".strip() if quota else str(error)
            found.append(Finding(check, "warning" if quota and quota.queued else "error", words))
        return found

    async def _connect(self) -> None:
        if not self._cluster.version:
            version = await self._api.connect()
            await probes.require_rights(self._api)
            self._cluster.version = version

    async def _prepare(self, patience: float | None) -> None:
        """See the image start, and pin it, so that a later push changes no batch under way."""
        cluster = self._cluster
        name = image_name(
            cluster.settings, self._settings, self._hidden, self._checkout, self._release
        )
        confined = self._settings.network != "full"
        self._deadline()
        await self._connect()
        if name not in cluster.images or (confined and cluster.network_gaps is None):
            probe = manifests.probe_pod(cluster.settings, name, cut_off=False)
            async with cluster.pod(probe, patience) as pod:
                pulled = status.state(pod, KEEPER)["imageID"]
                repository, _, checksum = pulled.partition("@")
                ours = checksum and repository.endswith(str(cluster.settings.registry))
                facts = json.loads(
                    await Pod(self._api, pod["metadata"]["name"]).output("show", FACTS)
                )
                facts["id"] = checksum or pulled
                facts["pinned"] = f"{cluster.settings.registry}@{checksum}" if ours else name
                cluster.images.setdefault(name, facts)
                if confined and cluster.network_gaps is None:
                    gap = await probes.network_gap(cluster, pod, facts["pinned"])
                    cluster.network_gaps = [gap] if gap else []
        facts = cluster.images[name]
        self.image, self.image_id = name, facts["id"]
        self.recipe, self.workdir = facts["recipe"], facts["workdir"]
        self.earlier_recipes = facts["earlier_recipes"]
        self.claude_code_version = facts["claude_code_version"]
        self.notes = list(cluster.network_gaps or ()) if confined else []

    def _manifest(self, run_id: str) -> Json:
        image, cluster = self._cluster.images[self.image]["pinned"], self._cluster.settings
        return manifests.box_pod(cluster, self._settings, image, run_id, self._deadline())

    def _deadline(self) -> int:
        """A backstop. Pulls, set-up and waits for the model are not on a run's own clock."""
        given, longest = self._cluster.settings.deadline_seconds, self._longest
        if given and longest and given <= longest:
            raise ConfigError(
                f"The cluster file's `deadline_seconds` is {given}, but a run or its checks may"
                f" take {longest:g} s. Raise it, or lower `timeout_seconds`."
            )
        fitted = math.ceil(2 * longest) + _SPARE_SECONDS if longest else _WEEK_SECONDS
        return given or min(fitted, (1 << 31) - 1)

    async def _pods(self, selector: str) -> list[Json]:
        await self._connect()
        pods = (await self._api.call("GET", PODS, labelSelector=selector))["items"]
        return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
