"""Fetches the Claude Code that a release of claude-agent-sdk bundles, and keeps it in the cache."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from structlog import get_logger

from orchestrator import folders
from orchestrator.bundles import digest
from orchestrator.engines.downloads import download_environment
from orchestrator.errors import ConfigError

__all__ = ["CACHE", "ClaudeCode", "fetch_claude_code"]

CACHE = "claude-code"

_BINARY = Path("claude_agent_sdk/_bundled/claude")
_VERSION_FILE = Path("claude_agent_sdk/_cli_version.py")

log = get_logger(__name__)


@dataclass(frozen=True)
class ClaudeCode:
    binary: Path
    version: str
    """Claude Code's own version, and not the SDK's."""


def fetch_claude_code(release: str, platforms: Sequence[str] = ()) -> ClaudeCode:
    """Return a release's Claude Code for the wheel platforms given, or else for this machine."""
    folder = folders.cache(CACHE) / f"{release}-{digest([*platforms])[:8]}"
    with FileLock(folders.cache("locks") / f"{CACHE}.lock"):
        if not folder.exists():
            with folders.scratch("download", folder.parent) as scratch:
                _download(release, platforms, scratch / "sdk")
                (scratch / "sdk").rename(folder)
    (version,) = re.findall(r'__cli_version__ = "(.+)"', (folder / _VERSION_FILE).read_text())
    return ClaudeCode(folder / _BINARY, version)


def _download(release: str, platforms: Sequence[str], target: Path) -> None:
    package = f"claude-agent-sdk=={release}"
    log.info("claude_code_fetching", message=f"Fetching the Claude Code of {package}")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    command += ["--only-binary=:all:", *(f"--platform={each}" for each in platforms)]
    command += ["--disable-pip-version-check", "--no-user", f"--target={target}", package]
    with download_environment() as environment:
        done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    if done.returncode:
        # pip lists every release that there is, which would bury the cause.
        said = re.sub(r" \(from versions: .*\)", "", done.stderr).strip()[-2000:]
        raise ConfigError(
            f"`claude_code`: pip could not fetch {package}. `pip index versions claude-agent-sdk`"
            f" lists the releases.\n{said}"
        )
    if not all((target / name).is_file() for name in (_BINARY, _VERSION_FILE)):
        raise ConfigError(f"`claude_code`: {package} bundles no Claude Code for this platform.")
