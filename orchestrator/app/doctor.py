"""Finding what would stop a run. Only the live check builds anything or calls a model."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from structlog import get_logger

from orchestrator import logs
from orchestrator.app.engines import DEFAULT_ENGINE
from orchestrator.app.loading import load_inputs
from orchestrator.app.service_checks import NOT_TRIED, check_service
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.models import CLAUDE_CODE_VERSION
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Finding, SetupCheckout, disk_finding
from orchestrator.engines.choice import Engines
from orchestrator.errors import BenchError
from orchestrator.inputs.repository import Snapshots
from orchestrator.inputs.task_inputs import setup_checkout

__all__ = ["doctor", "examine"]

_OLDEST_GIT = (2, 32)
"""The first with GIT_CONFIG_GLOBAL, which keeps the operator's settings out of a checkout."""

log = get_logger(__name__)


def doctor(
    file: Path | None, engine: str | None, results_dir: Path, *, live: bool = False
) -> list[Finding]:
    """Check this machine for a benchmark's runs, or without a file for the default sandbox.

    The findings hold no secret, so that they can go into a bug report.
    """
    benchmark = load_inputs(file) if file else None
    engines = Engines.of(engine or DEFAULT_ENGINE, benchmark)
    found = [_versions(), *examine(benchmark, engines, results_dir, os.environ)]
    if live and any(each.status == "error" for each in found):
        found.append(Finding("run", "warning", "It was not made, because of the errors above."))
    elif live:
        from orchestrator.app.live_check import live_check

        log.info("live_check_started", message="Making one tiny run, which costs a few cents")
        found = [replace(f, detail=f.detail.removesuffix(NOT_TRIED)) for f in found]
        found += live_check(benchmark, engines.name)
    return [replace(each, detail=logs.redact(each.detail)) for each in found]


def _versions() -> Finding:
    ours = f"bench {metadata.version('claude-workflow-bench')}, Claude Code {CLAUDE_CODE_VERSION}"
    machine = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return Finding("versions", "ok", f"{ours}, {machine}")


def examine(
    benchmark: Benchmark | None, engines: Engines, results: Path, environment: Mapping[str, str]
) -> list[Finding]:
    """Check the engine, the images, git, the way to the model and the disks."""
    found: list[Finding] = []
    try:
        for sandbox, checkout in _distinct_sandboxes(benchmark):
            found += engines.connect(sandbox, checkout).examine()
    except BenchError as error:
        fix = "Start Docker, or set DOCKER_HOST or a context. --local needs no engine."
        found.append(
            Finding("engine", "error", str(error), fix if engines.name == "docker" else None)
        )
    clones = bool(benchmark and any(task.repository for task in benchmark.tasks))
    found += [_check_git(needed=clones or engines.name == "local"), *check_service(environment)]
    found += [_check_disk(results.resolve()), _check_disk(Path(tempfile.gettempdir()))]
    return _without_repeats(found)


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Drop repeats. Every sandbox reports the engine's disk, each time with a new figure."""
    by_text = {(each.check, re.sub(r"[\d.]+ GiB", "", each.detail)): each for each in findings}
    return list(by_text.values())


def _distinct_sandboxes(
    benchmark: Benchmark | None,
) -> list[tuple[SandboxSettings, SetupCheckout | None]]:
    if not benchmark:
        return [(SandboxSettings(), None)]
    snapshots = Snapshots(benchmark.hidden, [])
    sandboxes = [(task.sandbox, setup_checkout(task, snapshots)) for task in benchmark.tasks]
    return list({repr(each): each for each in sandboxes}.values())


def _check_git(*, needed: bool) -> Finding:
    version = ""
    if shutil.which("git"):
        answer = subprocess.run(["git", "--version"], capture_output=True, text=True)
        version = answer.stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_GIT:
        return Finding("git", "ok", version)
    fix = "Install git {}.{} or later, for a `repository` or --local.".format(*_OLDEST_GIT)
    problem = f"{version} is too old." if version else "git was not found."
    return Finding("git", "error" if needed else "warning", problem, fix)


def _check_disk(folder: Path) -> Finding:
    try:
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        fix = "Give another --results-dir, or change its permissions."
        return Finding("disk", "error", f"{folder} cannot be written: {error.strerror}.", fix)
    return disk_finding(str(folder), shutil.disk_usage(existing).free)
