"""Debian's packages: installing them in an image, and making a base image from them alone."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from orchestrator.engines.downloads import download_environment
from orchestrator.errors import EngineError

__all__ = ["PYTHON", "RELEASE", "bootstrap", "install_script"]

RELEASE = "bookworm"
PYTHON = "3.11"
"""The Python version that this Debian release ships."""


def install_script(packages: list[str]) -> str:
    """Return the shell commands that install packages. `NAME/RELEASE` is one of another release."""
    apt = "DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends"
    source = "/etc/apt/sources.list.d/bench.list"
    mirror = "$(apt-get indextargets --format '$(REPO_URI)' | grep -v security | head -n 1)"
    by_release: dict[str, list[str]] = {}
    for name, _, release in (package.partition("/") for package in packages):
        by_release.setdefault(release, []).append(name)
    steps = ["apt-get update"]
    for release, names in sorted(by_release.items()):
        if release:  # The source is removed again, so that `sandbox.setup` gets the image's own.
            steps += [f'echo "deb {mirror} {release} main" > {source}', "apt-get update"]
            steps += [f"{apt} --target-release {release} {shlex.join(names)}", f"rm {source}"]
        else:
            steps.append(f"{apt} {shlex.join(names)}")
    return "; ".join([*steps, "rm -rf /var/lib/apt/lists/*"])


def bootstrap(packages: list[str], scratch: Path) -> Path:
    """Return a tar, in `scratch`, of a minimal Debian with these packages."""
    archive = scratch / "base.tar"
    scratch.chmod(0o755)  # Without root, mmdebstrap works under a subordinate user id.
    if not shutil.which("mmdebstrap"):
        _fetch_mmdebstrap(scratch)
    _run(
        scratch,
        *("mmdebstrap", "--quiet", "--variant=apt", f"--include={','.join(packages)}"),
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")),
        *(RELEASE, str(archive)),
    )
    return archive


def _fetch_mmdebstrap(scratch: Path) -> None:
    """Unpack the tool from the host's own apt sources, installing nothing on the host."""
    if not shutil.which("apt-get"):
        raise EngineError(
            "Making a base image without a registry needs mmdebstrap or apt. Mend the pull, or"
            f" load debian:{RELEASE}-slim with `docker load`, and try again."
        )
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
    # One dead source fails the update, but only the download shows whether that matters.
    update = [*apt, "-o", "Acquire::Retries=0", "update"]
    with download_environment() as environment:
        subprocess.run(update, env=environment, capture_output=True)
    _run(scratch, *apt, "download", "mmdebstrap")
    _run(scratch, "dpkg-deb", "--extract", str(next(scratch.glob("mmdebstrap_*.deb"))), "tool")


def _run(folder: Path, *command: str) -> None:
    path = os.pathsep.join([*os.get_exec_path(), str(folder / "tool" / "usr" / "bin")])
    with download_environment() as environment:
        environment["PATH"] = path
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, errors="replace"
        )
    if done.returncode:
        raise EngineError(
            f"The base image could not be made: {command[0]} failed. It needs a Debian"
            f" mirror, and root or the uidmap package.\n{done.stderr[-2000:]}"
        )
