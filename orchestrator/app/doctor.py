"""Finding what would stop a run, without building anything or calling a model."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.app.engines import DEFAULT_ENGINE
from orchestrator.app.loading import load_inputs
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.engines.base import Finding, SetupCheckout, disk_finding
from orchestrator.engines.choice import Engines
from orchestrator.errors import BenchError, CredentialError
from orchestrator.gateway.credential import Credential
from orchestrator.inputs.repository import Snapshots
from orchestrator.inputs.task_inputs import setup_checkout

__all__ = ["doctor", "examine"]

_OLDEST_GIT = (2, 32)
"""The first with GIT_CONFIG_GLOBAL, which keeps the operator's settings out of a checkout."""
_PREFIXES = {"ANTHROPIC_API_KEY": "sk-ant-api", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat"}


def doctor(file: Path | None, engine: str | None, results_dir: Path) -> list[Finding]:
    """Check this machine for a benchmark's runs, or without a file for the default sandbox."""
    benchmark = load_inputs(file) if file else None
    engines = Engines.of(engine or DEFAULT_ENGINE, benchmark)
    return examine(benchmark, engines, results_dir, os.environ)


def examine(
    benchmark: Benchmark | None, engines: Engines, results: Path, environment: Mapping[str, str]
) -> list[Finding]:
    """Check the engine, the images, git, the credential and the disks."""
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
    found += [_check_git(needed=clones or engines.name == "local"), _check_credential(environment)]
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


def _check_credential(environment: Mapping[str, str]) -> Finding:
    try:
        credential = Credential.from_environment(environment)
    except CredentialError as error:
        return Finding("credential", "error", str(error))
    endpoint = environment.get("ANTHROPIC_BASE_URL", "").strip()
    if endpoint and not _is_url(endpoint):
        fix = "Write it like https://host/path, or unset it."
        return Finding("credential", "error", "ANTHROPIC_BASE_URL is not a URL.", fix)
    for name, value in credential.variables.items():
        if re.search(r"""[\s"']""", value):
            fix = "Set it to the value alone."
            return Finding("credential", "error", f"{name} holds a space or a quote.", fix)
        if not endpoint and not value.startswith(_PREFIXES.get(name, "")):
            right = next((n for n, prefix in _PREFIXES.items() if value.startswith(prefix)), None)
            fix = f"Put it in {right}." if right else "Check that it was copied whole."
            return Finding("credential", "warning", f"{name} has an unusual form.", fix)
    return Finding("credential", "ok", f"{' and '.join(credential.variables)}: set, not tried")


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _check_disk(folder: Path) -> Finding:
    try:
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        fix = "Give another --results-dir, or change its permissions."
        return Finding("disk", "error", f"{folder} cannot be written: {error.strerror}.", fix)
    return disk_finding(str(folder), shutil.disk_usage(existing).free)
