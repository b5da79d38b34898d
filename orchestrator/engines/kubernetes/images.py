"""The images in the registry. Pushing one needs Docker; naming and running one does not."""

from __future__ import annotations

import io
import json
import tarfile
from collections.abc import Collection
from pathlib import Path

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from structlog import get_logger

from orchestrator.bundles import digest
from orchestrator.config.kubernetes import CLUSTER_FILE, ClusterSettings
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import leftovers
from orchestrator.engines.base import SetupCheckout
from orchestrator.engines.connection import as_engine_error, connect
from orchestrator.engines.context import BuildContext
from orchestrator.engines.docker import DockerEngine
from orchestrator.engines.image import default_tags
from orchestrator.engines.kubernetes.cluster import Cluster
from orchestrator.errors import ConfigError, EngineError

__all__ = ["FACTS", "image_name", "push"]

FACTS = "/opt/bench/facts.json"
"""What only the builder knows of an image: its recipe, its `workdir` and its Claude Code."""

log = get_logger(__name__)


def image_name(
    cluster: ClusterSettings,
    sandbox: SandboxSettings,
    hidden: Collection[Path],
    checkout: SetupCheckout | None = None,
    release: str | None = None,
) -> str:
    """Return the image's name, from the benchmark and this version of bench alone."""
    if sandbox.user == "root":
        raise ConfigError(
            "`sandbox.user: root` is refused on Kubernetes, where no pod runs as root. Install"
            " what needs root in `sandbox.setup`. For a Harbor task, use `--engine docker`."
        )
    if not cluster.registry:
        raise ConfigError(
            f"The cluster needs a registry to pull from. Write `registry: HOST/REPOSITORY` in"
            f" ./{CLUSTER_FILE}, or in the file that BENCH_CLUSTER names."
        )
    ours = sorted(default_tags(docker.APIClient("unix://", DEFAULT_DOCKER_API_VERSION)))
    theirs = sandbox.model_dump(include={"image", "setup", "workdir"})
    if sandbox.packages:
        theirs["packages"] = sandbox.packages
    if release:
        theirs["claude_code"] = release
    if checkout:
        theirs["checkout"] = [checkout.archive.name, checkout.project_folder]
    if sandbox.dockerfile:
        context = BuildContext(Path(sandbox.dockerfile), hidden)
        theirs["dockerfile"] = [context.dockerfile.name, context.digest()]
    return f"{cluster.registry}:{digest([ours, theirs])}"


def push(
    cluster: Cluster,
    sandbox: SandboxSettings,
    hidden: Collection[Path],
    checkout: SetupCheckout | None = None,
    release: str | None = None,
) -> str:
    """Build an image with Docker, publish it, and return its name."""
    name = image_name(cluster.settings, sandbox, hidden, checkout, release)
    if name in cluster.pushed:
        return name
    engine = DockerEngine(sandbox, hidden, checkout, release)
    steps = f"FROM {engine.prepare()}\nCOPY facts.json {FACTS}"
    names = ("recipe", "earlier_recipes", "workdir", "claude_code_version")
    facts = {each: getattr(engine, each) for each in names}
    files = {"Dockerfile": steps, "facts.json": json.dumps(facts)}
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as tar:
        for file, text in files.items():
            member = tarfile.TarInfo(file)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    context.seek(0)
    api, _ = connect()
    log.info("image_pushing", message=f"Pushing {name}", image=name)
    try:
        with as_engine_error(f"{name} could not be pushed"):
            for step in (
                lambda: api.build(
                    tag=name, fileobj=context, custom_context=True, rm=True, decode=True
                ),
                lambda: api.push(name, stream=True, decode=True),
            ):
                for event in (each for each in step() if "error" in each):
                    advice = _advice(event["error"])
                    raise EngineError(f"{name} could not be pushed: {event['error']}\n{advice}")
    finally:
        leftovers.remove(api.remove_image, name)
    cluster.pushed.add(name)
    return name


def _advice(error: str) -> str:
    if "does not provide any platform" in error:
        return (
            "Docker's containerd store lacks a layer of the base image. Remove that image and"
            " those that share its layers, pull it again, and run `bench clean --images`."
        )
    return "Check `registry`, and use `docker login`."
