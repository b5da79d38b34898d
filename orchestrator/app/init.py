"""Writing a first benchmark file for a plugin."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from orchestrator.config.editors import benchmark_schema
from orchestrator.config.load import SCHEMA_FILE
from orchestrator.config.starter import Starter, draft_benchmark
from orchestrator.errors import ConfigError
from orchestrator.inputs.history import is_repository

__all__ = ["init"]


def init(file: Path, plugin: str | None, *, force: bool) -> Starter:
    """Write a benchmark for the plugin in the file's folder, and its JSON Schema beside it."""
    try:
        starter = draft_benchmark(file.parent, plugin)
    except ConfigError as error:
        folder = file.parent.resolve()
        if not any(map(is_repository, (folder, *folder.parents))):
            raise
        command = "bench mine" if folder.samefile(".") else f"bench mine {shlex.quote(str(folder))}"
        raise ConfigError(
            f"{error}\nTo measure on this repository's own code, make tasks from its history:\n"
            f"  {command} --no-model --count 10"
        ) from error
    _write(file, starter.text, replace=force)
    schema = file.with_name(SCHEMA_FILE)
    if force or not schema.exists():
        _write(schema, json.dumps(benchmark_schema(), indent=2) + "\n", replace=force)
    return starter


def _write(path: Path, content: str, *, replace: bool) -> None:
    try:
        with path.open("w" if replace else "x", encoding="utf-8") as stream:
            stream.write(content)
    except FileExistsError as error:
        raise ConfigError(f"{path} exists, and was left as it is. --force replaces it.") from error
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error
