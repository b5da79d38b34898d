"""A Docker container as a box."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import docker
import docker.errors
from docker.types import LogConfig, Mount
from structlog import get_logger

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import archives, owner
from orchestrator.engines.attach import AttachedWire
from orchestrator.engines.base import BoxExit
from orchestrator.engines.connection import as_engine_error
from orchestrator.engines.threads import in_thread
from sandbox.contract import Layout

__all__ = ["MAX_PROCESSES", "NAME", "PYTHON", "UIDS", "Container", "call", "run_once"]

NAME = "claude-workflow-bench"
MAX_PROCESSES = 1024
UIDS = {"worker": 1000, "root": 0}
ROOT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"]
"""Package managers set owners and modes, and start processes as another user."""
PYTHON = [
    *("/opt/bench/sys/ld.so", "--library-path", "/opt/bench/sys"),
    *("--argv0", "/opt/bench/bin/python", "/opt/bench/real/python3.11", "-I", "-Xutf8"),
]
"""The runtime's Python, with no shell before it that could add to the environment."""

_CPU_PERIOD = 100_000
_RECENT_OOM_SECONDS = 3
_LAYOUT = Layout(Path("/"))
_Result = TypeVar("_Result")

log = get_logger(__name__)


async def call(step: Callable[[], _Result]) -> _Result:
    """Run blocking Docker calls in a thread, and report their failure as an `EngineError`."""
    with as_engine_error():
        return await in_thread(step)


def run_once(api: docker.APIClient, image: str, command: list[str]) -> tuple[int, str]:
    """Run a short command in a confined container, and return its exit code and output."""
    limits = _confined_config(api, log_config=LogConfig(type="json-file"))
    name = _create(api, image, command, user="0:0", labels=owner.labels(""), host_config=limits)
    try:
        api.start(name)
        code = api.wait(name, timeout=60)["StatusCode"]
        return code, api.logs(name, tail=20).decode(errors="replace").strip()
    finally:
        api.remove_container(name, v=True, force=True)


class Container:
    wire: AttachedWire
    keep = False

    def __init__(self, api: docker.APIClient, run_id: str, known_id: str = "") -> None:
        self._api = api
        self._id = known_id
        self._labels = owner.labels(run_id)

    def start(self, image: str, settings: SandboxSettings, beside: Container | None) -> None:
        root, labels = settings.user == "root", self._labels
        own_network = "bridge" if settings.network == "full" else "none"
        limits = _confined_config(
            self._api,
            network_mode=f"container:{beside._id}" if beside else own_network,
            cap_add=ROOT_CAPABILITIES if root else None,
            # Unlike `nano_cpus`, a quota may exceed what the host has.
            cpu_period=_CPU_PERIOD,
            cpu_quota=round(settings.cpus * _CPU_PERIOD),
            mem_limit=settings.memory,
            memswap_limit=settings.memory,
            log_config=LogConfig(type="none"),  # Docker would otherwise log the whole link.
            mounts=[Mount(str(path), None, labels=labels) for path in (_LAYOUT.out, _LAYOUT.work)],
        )
        self._id = _create(
            self._api,
            image,
            [*PYTHON, "-m", "sandbox", "/"],
            stdin_open=True,
            environment=settings.env | {"HOME": "/root" if root else str(_LAYOUT.home)},
            labels=labels,
            host_config=limits,
        )
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self.wire = AttachedWire(self._api.attach_socket(self._id, streams))
        self._api.start(self._id)
        log.debug("box_started", container=self._id[:12], image=image)

    async def stop(self, grace_seconds: float = 0) -> BoxExit:
        return await call(lambda: self._stop(grace_seconds))

    def _stop(self, grace_seconds: float) -> BoxExit:
        api, deadline = self._api, time.monotonic() + grace_seconds
        while time.monotonic() < deadline and api.inspect_container(self._id)["State"]["Running"]:
            time.sleep(0.2)
        with suppress(docker.errors.APIError):  # It has stopped by itself.
            api.kill(self._id)
        api.wait(self._id, timeout=60)
        state = api.inspect_container(self._id)["State"]
        log.debug(
            "box_stopped",
            container=self._id[:12],
            exit_code=state["ExitCode"],
            oom_killed=state["OOMKilled"],
        )
        stderr = (self.wire.stderr if hasattr(self, "wire") else b"").decode(errors="replace")
        if not state["OOMKilled"]:
            return BoxExit(out_of_memory=False, stderr=stderr)
        # The flag stays set once any process was killed, so only the time shows what ended the box.
        ended = int(datetime.fromisoformat(state["FinishedAt"]).timestamp())
        kills = {"container": self._id, "event": "oom"}
        with closing(
            api.events(ended - _RECENT_OOM_SECONDS, ended + 2, kills, decode=True)
        ) as recent:
            return BoxExit(out_of_memory=True, stderr=stderr, survived_oom=not any(recent))

    async def snapshot(self) -> str:
        tag = f"snapshot-{secrets.token_hex(8)}"
        labelled = {"Labels": self._labels}
        # A pause would silence the link of a running box, and its servers.
        await call(lambda: self._api.commit(self._id, NAME, tag, conf=labelled, pause=False))
        return f"{NAME}:{tag}"

    async def export(self, folder: Path, archive: Path) -> None:
        def copy() -> None:
            # The library's `get_archive` cannot be aborted, which an oversized export needs.
            url = f"{self._api.base_url}/v{self._api.api_version}/containers/{self._id}/archive"
            with self._api.get(
                url,
                params={"path": f"/{folder}"},
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=self._api.timeout,
            ) as response:
                if not response.ok:
                    raise docker.errors.DockerException(response.text.strip())
                archives.save(response.raw.read, archive)

        await call(copy)

    def destroy(self) -> None:
        if hasattr(self, "wire"):
            self.wire.close()
        if self._id and not self.keep:
            with suppress(docker.errors.NotFound):
                self._api.remove_container(self._id, v=True, force=True)


def _confined_config(api: docker.APIClient, **more: Any) -> Any:
    defaults: dict[str, Any] = {
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "pids_limit": MAX_PROCESSES,
        "init": False,  # The harness must be process 1.
    }
    return api.create_host_config(**defaults | more)


def _create(api: docker.APIClient, image: str, command: list[str], **more: Any) -> str:
    """Create a container that runs `command`, ignoring the image's entrypoint and health check."""
    made = api.create_container(
        image,
        entrypoint=command,
        working_dir="/",
        healthcheck={"test": ["NONE"]},
        use_config_proxy=False,  # The operator's proxy settings can hold a password.
        **more,
    )
    return str(made["Id"])
