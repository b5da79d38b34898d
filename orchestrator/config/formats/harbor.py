"""The Harbor format: a folder for each task, with a task.toml, an instruction and tests."""

from __future__ import annotations

import itertools
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.config.benchmark import Task, TaskSkills
from orchestrator.config.evaluation import Criterion, Evaluation, Verifier
from orchestrator.config.fields import slug
from orchestrator.config.formats.base import Source
from orchestrator.config.sandbox import SandboxSettings
from orchestrator.config.schema import Repository
from orchestrator.config.skills import SKILL_FILE
from orchestrator.errors import ConfigError

__all__ = ["HarborFormat"]

MAX_FILE_BYTES = 4 << 20

# The keys of task.toml, by table. A key that is in neither mapping gets a warning.
_SUPPORTED_KEYS = {
    "": "schema_version version source task metadata agent verifier environment solution",
    "agent": "timeout_sec user network_mode allowed_hosts",
    "verifier": "timeout_sec env user network_mode allowed_hosts environment_mode",
    "environment": "docker_image os cpus memory_mb memory workdir env network_mode allowed_hosts"
    " allow_internet skills_dir",
    "solution": "",
}
_UNSUPPORTED_KEYS = {
    "": "steps",
    "verifier": "environment collect",
    "environment": "gpus gpu_types tpu healthcheck mcp_servers",
}
_UNSUPPORTED_FILES = {
    "environment/docker-compose.yaml": "compose sidecars",
    "steps": "steps",
    "tests/Dockerfile": "a separate verifier",
    "trajectory.json": "a preloaded trajectory",
}
_MAKE_FOLDERS = (
    "install -d -m 777 /tests /solution /logs /logs/agent /logs/verifier /logs/artifacts"
)
_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*?))?\}")
# A marker against training on the task, which is no part of the instruction.
_CANARY = re.compile(r"\s*((<!--|#).*canary.*)?\s*", re.IGNORECASE)


class HarborFormat:
    marker = "task.toml"
    schema = None

    def matches(self, source: Source) -> bool:
        return source.path.name == self.marker or bool(_task_files(source.path))

    def read(self, source: Source) -> list[Task]:
        """Read one task's folder, or a folder of such folders."""
        folder = source.path if source.path.is_dir() else source.path.parent
        tasks, problems = [], []
        places_by_warning: dict[str, list[Path]] = defaultdict(list)
        for file in _task_files(folder):
            try:
                task_folder = _TaskFolder(file.parent)
                tasks.append(task_folder.task(source.sandbox))
            except (OSError, ValueError) as error:
                problems.append(f"{file}: {_describe(error)}")
                continue
            for warning in dict.fromkeys(task_folder.warnings):
                places_by_warning[warning].append(file)
        for file in sorted(folder.glob("*/instruction.md")):
            if not file.with_name(self.marker).exists():
                places_by_warning["there is no task.toml, so it is left out."].append(file.parent)
        for warning, (first, *others) in places_by_warning.items():
            more = f" and {len(others)} more" if others else ""
            source.warnings.append(f"{first}{more}: {warning}")
        if problems and source.inputs:
            if tasks:
                problems.append("List the other tasks' folders under `tasks`, to run those.")
            raise ConfigError("\n".join(problems))
        return tasks


def _task_files(folder: Path) -> list[Path]:
    own = folder / "task.toml"
    return [own] if own.exists() else sorted(folder.glob("*/task.toml"))


def _describe(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{first['loc'][0]}: {first['msg']}"
    return str(error)


class _TaskFolder:
    """Reads one task's folder. Every problem is a `ValueError` or an `OSError`."""

    def __init__(self, path: Path) -> None:
        self.warnings: list[str] = []
        self._path = path
        for link in (each for each in path.rglob("*") if each.is_symlink()):
            if not link.resolve().is_relative_to(path.resolve()):
                raise ValueError(f"{link.relative_to(path)} leads out of the task's folder.")
        self._root = tomllib.loads(self._read("task.toml"))
        self._agent = _table(self._root, "agent")
        self._verifier = _table(self._root, "verifier")
        self._environment = _table(self._root, "environment")

    def task(self, user_sandbox: SandboxSettings) -> Task:
        unsupported = [*self._check_keys(), *self._unsupported_features()]
        if unsupported:
            raise ValueError(f"bench does not support {', '.join(dict.fromkeys(unsupported))}.")
        criterion = self._reward_criterion()
        sandbox = self._sandbox(user_sandbox)
        return Task(
            id=slug(self._path.name),
            prompt=self._prompt(),
            repository=self._starting_files() if sandbox.image else None,
            brief=None,
            evaluation=Evaluation([criterion], None, []),
            sandbox=sandbox,
            tags=self._tags(),
            timeout_seconds=_timeout(self._agent),
            skills=self._skills(),
        )

    def _skills(self) -> TaskSkills | None:
        in_image = self._environment.get("skills_dir") or None
        if in_image and not (isinstance(in_image, str) and in_image.strip("/.")):
            raise ValueError("`skills_dir` must be a folder of the image, such as /skills.")
        files = sorted(self._path.glob(f"environment/skills/*/{SKILL_FILE}"))
        return TaskSkills([file.parent for file in files], in_image) if files or in_image else None

    def _prompt(self) -> str:
        lines = self._read("instruction.md").splitlines()
        prompt = "\n".join(itertools.dropwhile(_CANARY.fullmatch, lines))
        if not prompt:
            raise ValueError("instruction.md is empty.")
        return prompt

    def _reward_criterion(self) -> Criterion:
        tests, solution = self._path / "tests", self._path / "solution"
        if not (tests / "test.sh").is_file():
            raise ValueError("there is no tests/test.sh beside it.")
        with (tests / "test.sh").open("rb") as script:
            # Such a script would fail only after the Worker is paid for, and a Harbor run cannot
            # be scored again.
            if re.search(rb"^\xef\xbb\xbf|\r\n", script.readline(1000)):
                raise ValueError("save tests/test.sh with LF line ends and no byte-order mark.")
        return Criterion(
            name="reward",
            weight=1,
            description=None,
            tests=None,
            command=None,
            timeout_seconds=_timeout(self._verifier) or 600,
            test_timeout_seconds=0,
            verifier=Verifier(
                tests, self._variables(self._verifier), solution if solution.is_dir() else None
            ),
        )

    def _starting_files(self) -> Repository | None:
        """Return environment/ as the workspace, unless it is empty or a Dockerfile's context."""
        folder = self._path / "environment"
        if (folder / "Dockerfile").exists() or not any(folder.glob("*")):
            return None
        return Repository(url=str(folder))

    def _tags(self) -> list[str]:
        about = _table(self._root, "task") | _table(self._root, "metadata")
        tags = [about.get("difficulty"), about.get("category")]
        for listed in (about.get("tags"), about.get("keywords")):
            tags += listed if isinstance(listed, list) else [listed]
        return [tag for tag in tags if isinstance(tag, str)]

    def _check_keys(self) -> Iterator[str]:
        """Yield the unsupported keys that are set, and warn of the unknown ones."""
        for name, supported in _SUPPORTED_KEYS.items():
            table = _table(self._root, name) if name else self._root
            for key in (key for key, value in table.items() if value not in (0, [], {})):
                label = f"{name}.{key}".lstrip(".")
                if key in _UNSUPPORTED_KEYS.get(name, "").split():
                    yield "GPUs (`environment.gpus`)" if key == "gpus" else f"`{label}`"
                elif key not in supported.split():
                    self.warnings.append(f"`{label}` has no effect here.")

    def _unsupported_features(self) -> Iterator[str]:
        for name, what in _UNSUPPORTED_FILES.items():
            if (self._path / name).exists():
                yield f"{what} ({name})"
        agent, verifier = self._agent, self._verifier
        if self._environment.get("os", "linux") != "linux":
            yield "Windows (`environment.os`)"
        if verifier.get("environment_mode") == "separate":
            yield "a separate verifier (`verifier.environment_mode`)"
        if self._network(agent) != self._network(verifier):
            yield "another `network_mode` for the verifier than for the agent"
        if "user" in verifier and _is_root(verifier) != _is_root(agent):
            yield "another `user` for the verifier than for the agent"

    def _sandbox(self, user_sandbox: SandboxSettings) -> SandboxSettings:
        given, agent = self._environment, self._agent
        dockerfile, image = self._path / "environment" / "Dockerfile", given.get("docker_image")
        if not (image or dockerfile.is_file()):
            raise ValueError("there is no environment/Dockerfile, and no `docker_image`.")
        if not _is_root(agent):
            self.warnings.append(f"agent and tests run as user 1000, not as `{agent['user']}`.")
        memory = f"{given['memory_mb']}m" if "memory_mb" in given else given.get("memory")
        network = self._network(agent)
        # A task from elsewhere never gets more of the network than the user allows.
        user_limits = "network" in user_sandbox.model_fields_set and user_sandbox.network != "full"
        fields = {
            "image": image,
            "dockerfile": None if image else str(dockerfile),
            "setup": [_MAKE_FOLDERS],
            "user": "root" if _is_root(agent) else "worker",
            "workdir": given.get("workdir", "."),
            "cpus": given.get("cpus"),
            "memory": memory,
            "env": self._variables(given),
            "network": None if user_limits and network != "none" else network,
        }
        return SandboxSettings.model_validate({k: v for k, v in fields.items() if v is not None})

    def _network(self, phase: dict[str, Any]) -> str | list[str]:
        """Return the `sandbox.network` for the `agent` or the `verifier` table."""
        table = phase if "network_mode" in phase else self._environment
        default = "public" if self._environment.get("allow_internet", True) else "no-network"
        match table.get("network_mode", default):
            case "public":
                return "full"
            case "no-network":
                return "none"
            case "allowlist":
                hosts = table.get("allowed_hosts", [])
                if not isinstance(hosts, list):
                    raise ValueError("`allowed_hosts` must be a list.")
                return hosts or "none"
        raise ValueError("`network_mode` must be public, no-network or allowlist.")

    def _variables(self, table: dict[str, Any]) -> dict[str, str]:
        """Return a table's `env`, with each `${NAME:-default}` replaced by its default."""

        def default_of(match: re.Match[str]) -> str:
            name, default = match.groups()
            if default is None:
                raise ValueError(
                    f"a task cannot read this machine's variables, such as {match[0]}."
                )
            self.warnings.append(f"{name} is not read from this machine. Its default holds.")
            return str(default)

        return {k: _VARIABLE.sub(default_of, str(v)) for k, v in _table(table, "env").items()}

    def _read(self, name: str) -> str:
        path = self._path / name
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"{name} is over {MAX_FILE_BYTES >> 20} MiB.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise ValueError(f"save {name} as UTF-8.") from None


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"`{key}` must be a table.")
    return table


def _timeout(table: dict[str, Any]) -> float | None:
    seconds = table.get("timeout_sec")
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e9):
        raise ValueError("`timeout_sec` must be a number above 0.")
    return seconds


def _is_root(table: dict[str, Any]) -> bool:
    return table.get("user", "root") in ("root", 0, "0")
