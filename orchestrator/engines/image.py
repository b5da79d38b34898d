"""The image, in layers that are each tagged by a digest of their inputs and built only once.

base (Debian and its tools) -> runtime (pinned wheels) -> a task's `sandbox.setup` -> the harness
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import docker
import docker.errors
from filelock import FileLock
from structlog import get_logger

from orchestrator import folders
from orchestrator.bundles import collect, digest, digest_files
from orchestrator.engines import debian
from orchestrator.errors import EngineError
from sandbox import contract

__all__ = ["ensure", "recipe"]

NAME = "claude-workflow-bench"
PUBLIC_BASE = f"debian:{debian.RELEASE}-slim"
_NEWEST_GLIBC_MINOR = 36

log = get_logger(__name__)


def recipe(setup: list[str]) -> str:
    """Return a digest of the tools that a task finds in the image. The harness is none of them."""
    return digest([PUBLIC_BASE, _packages(), setup])


def ensure(client: docker.DockerClient, setup: list[str]) -> str:
    """Build whichever layers are missing, and return the image's tag."""
    images = folders.bundled("images")
    harness = Path(contract.__file__).parent.parent

    def layer(name: str, inputs: object, build: Callable[[str, Path], None]) -> str:
        tag = f"{NAME}:{name}-{digest(inputs)}"
        with FileLock(folders.cache("locks") / f"{name}.lock"):
            if not client.api.images(tag, quiet=True):
                log.info(f"Building the image's {name} layer")
                with tempfile.TemporaryDirectory(prefix="bench-build-") as context:
                    build(tag, Path(context))
        return tag

    def build_base(tag: str, context: Path) -> None:
        if _pull(client, PUBLIC_BASE):
            packages = " ".join(_packages())
            _build(client, tag, context, _read("base.Dockerfile"), PUBLIC_BASE, PACKAGES=packages)
            return
        log.info(f"{PUBLIC_BASE} cannot be pulled, so the base is made from Debian packages")
        archive = debian.bootstrap(_packages(), context)
        client.api.import_image_from_file(str(archive), *tag.split(":"))

    def build_runtime(tag: str, context: Path) -> None:
        for name in ("harness", "tools"):
            _install_wheels(images / f"{name}.txt", context / name, client.info()["Architecture"])
        _build(client, tag, context, _read("runtime.Dockerfile"), base)

    def build_setup(tag: str, context: Path) -> None:
        steps = [f"RUN {json.dumps(['bash', '-ec', command])}" for command in setup]
        _build(client, tag, context, "\n".join(["ARG BASE", "FROM $BASE", *steps]), runtime)

    def build_harness(tag: str, context: Path) -> None:
        shutil.copytree(harness, context / "sandbox", ignore=shutil.ignore_patterns("__pycache__"))
        _build(client, tag, context, _read("harness.Dockerfile"), tools)

    base = layer("base", [PUBLIC_BASE, _packages(), _read("base.Dockerfile")], build_base)
    pins = [_read(name) for name in ("runtime.Dockerfile", "harness.txt", "tools.txt")]
    runtime = layer("runtime", [base, pins], build_runtime)
    tools = layer("setup", [runtime, setup], build_setup) if setup else runtime
    source = digest_files(collect(harness, PurePosixPath()))
    return layer("harness", [tools, source, _read("harness.Dockerfile")], build_harness)


def _read(name: str) -> str:
    return (folders.bundled("images") / name).read_text(encoding="utf-8")


def _packages() -> list[str]:
    return _read("packages.txt").split()


def _pull(client: docker.DockerClient, name: str) -> bool:
    if not client.api.images(name, quiet=True):
        with suppress(docker.errors.APIError):
            client.api.pull(name)
    return bool(client.api.images(name, quiet=True))


def _install_wheels(requirements: Path, target: Path, architecture: str) -> None:
    # The host fetches them, with its own pip settings: a build may have no network.
    platforms = ["2014", *(f"_2_{minor}" for minor in range(17, _NEWEST_GLIBC_MINOR + 1))]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    command += ["--require-hashes", "--only-binary=:all:", f"--python-version={debian.PYTHON}"]
    command += [f"--platform=manylinux{platform}_{architecture}" for platform in platforms]
    command += ["--no-user", f"--target={target}", f"--requirement={requirements}"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise EngineError(f"pip could not fetch the image's wheels:\n{done.stderr[-2000:]}")


def _build(
    client: docker.DockerClient, tag: str, context: Path, dockerfile: str, base: str, **args: str
) -> None:
    (context / "Dockerfile").write_text(dockerfile, encoding="utf-8")
    subprocess.run(["chmod", "-R", "a+rX", *context.iterdir()], check=True)  # Whatever the umask.
    output = ""
    arguments = {"BASE": base, **args}
    for event in client.api.build(
        str(context), tag, rm=True, forcerm=True, buildargs=arguments, decode=True
    ):
        output = (output + event.get("stream", ""))[-2000:]
        if "error" in event:
            raise EngineError(f"The image could not be built: {event['error']}\n{output}")
