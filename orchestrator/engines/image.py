"""The image, in layers that are each tagged by a digest of their inputs and built only once.

default:     base (Debian) -> runtime (/opt/bench) -> tools (pytest) -> packages -> setup -> harness
the user's:  their image or Dockerfile -> graft (of /opt/bench) -> packages -> setup -> harness

A workflow's `claude_code` adds a last layer, so that every Claude Code finds the same tools.
"""

from __future__ import annotations

import json
import posixpath
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import docker
import docker.errors
from docker.utils.build import create_archive
from filelock import FileLock
from structlog import get_logger

from orchestrator import folders
from orchestrator.bundles import collect, digest, digest_files
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines import debian
from orchestrator.engines.base import SetupCheckout
from orchestrator.engines.build_network import build_options
from orchestrator.engines.certificates import TRUST_STEPS, write_host_certificates
from orchestrator.engines.claude_code import fetch_claude_code
from orchestrator.engines.container import NAME, PYTHON, UIDS, run_once
from orchestrator.engines.context import BuildContext
from orchestrator.engines.downloads import download_environment
from orchestrator.engines.image_config import (
    content_of,
    engine_ids,
    entrypoint_of,
    steps_without_volumes,
)
from orchestrator.errors import BuildError, ConfigError, EngineError
from sandbox import contract

__all__ = ["Image", "NotBuiltError", "default_tags"]

PUBLIC_BASE = f"debian:{debian.RELEASE}-slim"
_NEWEST_GLIBC_MINOR = 36
_PODMAN_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
_PACKAGES = "lib/python3.11/dist-packages"
_HARNESS = Path(contract.__file__).parent.parent
_NEEDS = "Claude Code needs bash and glibc 2.26 or later, as in Debian, Ubuntu or Fedora."

log = get_logger(__name__)


class NotBuiltError(EngineError):
    """Something would have to be pulled or built, and the caller asked only to look."""


@dataclass(frozen=True)
class _Layer:
    tag: str
    build: Callable[[str, Path], None]
    """Given the tag and an empty folder."""
    needs: Sequence[_Layer]
    check: Callable[[], None] = lambda: None
    """Refuses, before anything slow is built, a layer that could not work."""


def default_tags(api: docker.APIClient) -> set[str]:
    """Return the tags of this version's default image and its layers."""
    layers = [Image(api, SandboxSettings(), (), build=False).top]
    for layer in layers:
        layers.extend(layer.needs)
    return {layer.tag for layer in layers}


class Image:
    """The image for some sandbox settings. Making one resolves the user's base.

    Args:
        api: The engine.
        settings: The sandbox.
        hidden: Paths that must not enter a build.
        checkout: The repository that the set-up commands run in.
        build: Whether to pull and build what is missing, or raise `NotBuiltError`.
    """

    def __init__(
        self,
        api: docker.APIClient,
        settings: SandboxSettings,
        hidden: Collection[Path],
        checkout: SetupCheckout | None = None,
        *,
        build: bool,
    ) -> None:
        self._api = api
        self._inspect: Callable[[str], dict[str, Any]] = api.inspect_image
        self._may_build = build
        runtime = self._runtime()
        config: dict[str, Any] = {}
        if settings.image or settings.dockerfile:
            name = settings.image or str(settings.dockerfile)
            base, origins = self._own_base(settings, hidden)
            config = base["Config"] or {}
            tools = self._graft(name, base, runtime)
        else:
            origins = [[PUBLIC_BASE, _read("packages.txt").split(), _read("tools.txt")]]
            tools = self._tools(runtime)
        if settings.packages:
            origins = [[origin, settings.packages] for origin in origins]
            tools = self._packages(tools, settings.packages)
        recipe, *self.earlier_recipes = [digest([each, settings.setup]) for each in origins]
        self.recipe = recipe
        """A digest of the tools that a task finds in the image. The harness is none of them."""
        self.entrypoint = entrypoint_of(config)
        self.workdir = settings.workdir and _workdir(settings.workdir, config)
        if settings.setup and checkout:
            tools = self._setup_in_checkout(tools, settings, checkout)
        elif settings.setup:
            tools = self._commands("setup", tools, settings.setup)
        self.top = self._harness(tools, UIDS[settings.user])

    def add_claude_code(self, release: str) -> str:
        """Put an SDK release's Claude Code on top, and return that Claude Code's version."""
        chosen, below = fetch_claude_code(release, self._wheel_platforms()), self.top
        steps = f"ARG BASE\nFROM $BASE\nCOPY claude {contract.Layout(Path('/')).chosen_claude}"

        def build(tag: str, folder: Path) -> None:
            shutil.copy(chosen.binary, folder / "claude")
            self._build_ours(tag, folder, steps, below)

        self.top = _layer("claude", [steps, release], build, below)
        return chosen.version

    def ensure(self) -> str:
        """Build whichever layers are missing, and return the image's id."""
        return str(self._ensure(self.top)["Id"])

    def _ensure(self, layer: _Layer) -> dict[str, Any]:
        if found := self._find(layer.tag):
            return found
        layer.check()
        for needed in layer.needs:
            self._ensure(needed)
        if not self._may_build:
            raise NotBuiltError(layer.tag)
        name = layer.tag.removeprefix(f"{NAME}:").partition("-")[0]
        with FileLock(folders.cache("locks") / f"{name}.lock"):
            if not self._find(layer.tag):
                message = f"Building the image's {name} layer"
                log.info("layer_building", message=message, tag=layer.tag)
                with folders.scratch("build") as folder:
                    layer.build(layer.tag, folder)
        return self._inspect(layer.tag)

    def _runtime(self) -> _Layer:
        packages = _read("packages.txt").split()
        scripts = ("assemble.sh", "sitecustomize.py")

        def build_base(tag: str, folder: Path) -> None:
            try:
                self._pull(PUBLIC_BASE)
            except EngineError as error:
                why = str(error).partition("\n")[2]
                message = (
                    f"{PUBLIC_BASE} cannot be pulled, so the base is made from packages: {why}"
                )
                log.info("base_bootstrapped", message=message)
                archive = debian.bootstrap(packages, folder)
                self._api.import_image_from_file(str(archive), *tag.split(":"))
            else:
                options = build_options(self._api, BASE=PUBLIC_BASE, PACKAGES=" ".join(packages))
                self._build(tag, folder, _read("base.Dockerfile"), **options)

        def build(tag: str, folder: Path) -> None:
            self._install_wheels("harness.txt", folder / "bench" / _PACKAGES)
            for name in scripts:
                (folder / "bench" / name).write_text(_read(name))
            self._build_ours(tag, folder, _read("runtime.Dockerfile"), base)

        base = _layer("base", [PUBLIC_BASE, packages, _read("base.Dockerfile")], build_base)
        pins = [_read(name) for name in ("runtime.Dockerfile", "harness.txt", *scripts)]
        return _layer("runtime", pins, build, base)

    def _tools(self, runtime: _Layer) -> _Layer:
        def build(tag: str, folder: Path) -> None:
            self._install_wheels("tools.txt", folder / "tools")
            self._build_ours(tag, folder, _read("tools.Dockerfile"), runtime)

        return _layer("tools", [_read("tools.Dockerfile"), _read("tools.txt")], build, runtime)

    def _own_base(
        self, settings: SandboxSettings, hidden: Collection[Path]
    ) -> tuple[dict[str, Any], list[object]]:
        """Return the user's image, and what it was made from: by content, then by engines' ids."""
        if settings.image:
            base = self._pull(settings.image)
            return base, [content_of(base), *engine_ids(base)]
        context = BuildContext(Path(str(settings.dockerfile)), hidden)
        parents = [self._pull(name) for name in context.parents()]
        files = [context.dockerfile.name, context.digest()]
        by_content = [*files, [content_of(parent) for parent in parents]]
        by_ids = [[*files, [engine_ids(parent)[kind] for parent in parents]] for kind in (0, 1)]

        def build(tag: str, _: Path) -> None:
            options = build_options(self._api)
            self._send(
                tag, context.root, context.names, dockerfile=context.dockerfile.name, **options
            )

        return self._ensure(_layer("dockerfile", by_ids[0], build)), [by_content, *by_ids]

    def _graft(self, name: str, base: dict[str, Any], runtime: _Layer) -> _Layer:
        start = steps_without_volumes(base)
        steps = f"{start}\nUSER 0:0\nCOPY --from={runtime.tag} /opt/bench /opt/bench"
        layer = _layer("graft", steps, lambda tag, folder: self._build(tag, folder, steps), runtime)

        def check() -> None:
            if problem := self._unfit(base):
                raise ConfigError(f"The image of {name} {problem}")

        return replace(layer, check=check)

    def _unfit(self, base: dict[str, Any]) -> str | None:
        ours = self._api.version()["Arch"]
        if base["Architecture"] != ours:
            return f"is for {base['Architecture']}, and the engine for {ours}. Use one for {ours}."
        try:
            code, output = run_once(self._api, base["Id"], ["bash", "-c", _read("probe.sh")])
        except docker.errors.APIError as error:
            if "executable file not found" not in str(error):
                raise
            return f"has no bash. {_NEEDS}"
        if code and not output.startswith("has "):
            return f"cannot start its bash ({output}). {_NEEDS}"
        return f"{output}. {_NEEDS}" if code else None

    def _packages(self, tools: _Layer, packages: list[str]) -> _Layer:
        """Return a layer with Debian packages. No checkout enters it, so all commits share it."""
        return self._commands("packages", tools, [debian.install_script(packages)])

    def _commands(self, name: str, tools: _Layer, commands: list[str]) -> _Layer:
        steps = "\n".join([f"FROM {tools.tag}", *(_run("bash", "-ec", each) for each in commands)])
        return _layer(name, steps, partial(self._build_online, steps), tools)

    def _setup_in_checkout(
        self, tools: _Layer, settings: SandboxSettings, checkout: SetupCheckout
    ) -> _Layer:
        """Return a layer with what the set-up commands add to a checkout and to the system."""
        root = self.workdir or "/work/workspace"
        # Package managers keep their downloads in the home folder, where the Worker must find them.
        home = "/root" if settings.user == "root" else "/home/worker"
        project = shlex.quote(posixpath.join(root, checkout.project_folder))
        enter = f"export HOME={home}; mkdir -p ~; cd {project}\n"
        script = [*PYTHON, "/opt/bench/checkout.py"]
        lines = [f"FROM {tools.tag}", "COPY checkout.py /opt/bench/", "ADD checkout.tgz /"]
        lines += [_run(*script, "place", root)]
        lines += [_run("bash", "-ec", enter + command) for command in settings.setup]
        steps = "\n".join([*lines, _run(*script, "clear", root)])

        def build(tag: str, folder: Path) -> None:
            (folder / "checkout.py").write_text(_read("checkout.py"))
            shutil.copyfile(checkout.archive, folder / "checkout.tgz")
            self._build_online(steps, tag, folder)

        return _layer("setup", [steps, _read("checkout.py"), checkout.archive.name], build, tools)

    def _harness(self, tools: _Layer, uid: int) -> _Layer:
        fit = [*PYTHON, "/opt/bench/fit.py", str(uid), *([self.workdir] if self.workdir else [])]
        steps = (
            f"ARG BASE\nFROM $BASE\nCOPY bench /opt/bench\nRUN {json.dumps(fit)}\nUSER {uid}:{uid}"
        )

        def build(tag: str, folder: Path) -> None:
            litter = shutil.ignore_patterns("__pycache__")
            shutil.copytree(_HARNESS, folder / "bench" / _PACKAGES / "sandbox", ignore=litter)
            (folder / "bench" / "fit.py").write_text(_read("fit.py"))
            self._build_ours(tag, folder, steps, tools)

        source = digest_files(collect(_HARNESS, PurePosixPath()))
        return _layer("harness", [steps, source, _read("fit.py")], build, tools)

    def _find(self, name: str) -> dict[str, Any] | None:
        try:
            return self._inspect(name)
        except docker.errors.NotFound:
            return None

    def _pull(self, name: str) -> dict[str, Any]:
        """Return an image, from a registry only if the engine lacks it."""
        try:
            if found := self._find(name):
                return found
            if not self._may_build:
                self._api.inspect_distribution(name)  # type: ignore[no-untyped-call]
                raise NotBuiltError(name)
            log.info("image_pulling", message=f"Pulling {name}", image=name)
            for event in self._api.pull(name, stream=True, decode=True):
                if "error" in event:
                    raise docker.errors.DockerException(event["error"])
            return self._inspect(name)
        except docker.errors.DockerException as error:
            raise EngineError(
                f"The engine has no image {name}, and cannot pull it. Check the name, or use"
                f" `docker login` or `docker load`.\n{getattr(error, 'explanation', error)}"
            ) from error

    def _wheel_platforms(self) -> list[str]:
        architecture = self._api.info()["Architecture"]
        architecture = _PODMAN_ARCHITECTURES.get(architecture, architecture)
        glibcs = ["2014", *(f"_2_{minor}" for minor in range(17, _NEWEST_GLIBC_MINOR + 1))]
        return [f"manylinux{glibc}_{architecture}" for glibc in glibcs]

    def _install_wheels(self, requirements: str, target: Path) -> None:
        # The host fetches them, with its own pip settings: a build may have no network.
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        command += ["--require-hashes", "--only-binary=:all:", f"--python-version={debian.PYTHON}"]
        command += [f"--platform={platform}" for platform in self._wheel_platforms()]
        command += ["--no-user", f"--target={target}"]
        command += [f"--requirement={folders.bundled('images') / requirements}"]
        with download_environment() as environment:
            done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
        if done.returncode:
            raise EngineError(f"pip could not fetch the image's wheels:\n{done.stderr[-2000:]}")

    def _build_ours(self, tag: str, folder: Path, steps: str, base: _Layer) -> None:
        self._build(tag, folder, steps, buildargs={"BASE": base.tag}, network_mode="none")

    def _build_online(self, steps: str, tag: str, folder: Path) -> None:
        """Build steps that download. The host's proxy and certificates change no tag or recipe."""
        write_host_certificates(folder)
        start, *rest = steps.split("\n")
        self._build(
            tag, folder, "\n".join([start, *TRUST_STEPS, *rest]), **build_options(self._api)
        )

    def _build(self, tag: str, folder: Path, steps: str, **options: Any) -> None:
        (folder / "Dockerfile").write_text(steps, encoding="utf-8")
        subprocess.run(["chmod", "-R", "a+rX,go-w", *folder.iterdir()], check=True)  # Any umask.
        self._send(tag, folder, None, **options)

    def _send(self, tag: str, root: Path, names: list[str] | None, **options: Any) -> None:
        options = {"buildargs": {}, "rm": True, "forcerm": True, "decode": True, **options}
        with tempfile.TemporaryFile() as context:
            create_archive(str(root), names, context)
            output = ""
            for event in self._api.build(tag=tag, fileobj=context, custom_context=True, **options):
                text = re.sub(r"\x1b\[\d*m", "", event.get("stream", ""))
                # Only the output of the step that fails can tell why it did.
                output = "" if re.match(r"Step \d+/\d+ : ", text) else (output + text)[-2000:]
                if "error" in event:
                    raise BuildError(f"The image could not be built: {event['error']}\n{output}")


def _layer(name: str, inputs: object, build: Callable[[str, Path], None], *needs: _Layer) -> _Layer:
    every_input = [*(layer.tag for layer in needs), inputs] if needs else inputs
    return _Layer(f"{NAME}:{name}-{digest(every_input)}", build, needs)


def _run(*command: str) -> str:
    """Return a Dockerfile's line that runs a command as it is, through no shell."""
    return f"RUN {json.dumps(command)}"


def _read(name: str) -> str:
    return (folders.bundled("images") / name).read_text(encoding="utf-8")


def _workdir(setting: str, config: dict[str, Any]) -> str:
    path = posixpath.normpath(posixpath.join(config.get("WorkingDir") or "/", setting))
    folder = PurePosixPath("/", path.lstrip("/"))
    if folder == folder.parent:
        why = "the image sets no WORKDIR" if setting == "." else "it is the whole file system"
        raise ConfigError(f"`sandbox.workdir` is `{setting}`, but {why}. Name a folder, like /app.")
    if PurePosixPath("/work/workspace") in folder.parents:
        raise ConfigError(f"`sandbox.workdir` {folder} lies in the workspace. Name another folder.")
    for taken in ("/opt/bench", "/inputs", "/out", *(config.get("Volumes") or ())):
        if folder.is_relative_to(taken) or PurePosixPath(taken).is_relative_to(folder):
            raise ConfigError(
                f"`sandbox.workdir` {folder} overlaps {taken}, which is bench's own or a VOLUME"
                " of the image. Work there would not be kept: name another folder."
            )
    return str(folder)
