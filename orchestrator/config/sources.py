"""Locates a source of tasks, and lists a file's names for shell completion.

Completion must answer at once, so this module imports neither the loader nor the formats.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from orchestrator import folders
from orchestrator.config import syntax

__all__ = ["completion_names", "source_location"]


def source_location(location: str) -> str:
    """Return the path that an entry of `tasks` stands for."""
    suite = folders.bundled("benchmarks") / "suite" / "benchmark.yaml"
    return str(suite) if location == "bundled" else location


def completion_names(path: Path, *, sources: bool = True) -> dict[str, list[str]]:
    """Return the names of a file's `workflows`, `tasks` and `tags`, without validating it."""
    root = syntax.compose(path, syntax.read_text(path))
    file: Any = yaml.constructor.BaseConstructor().construct_document(root)
    names = {"workflows": list(file.get("workflows", ())), "tasks": [], "tags": []}
    names["workflows"] += [each["id"] for each in file.get("configs", ())]
    entries = file.get("tasks") or file.get("test_cases") or file.get("evaluations")
    for entry in _as_list(entries or {"id": file["name"]}):
        if isinstance(entry, dict):
            names["tasks"].append(entry["id"])
            names["tags"] += _as_list(entry.get("tags", []))
        elif sources and (source := path.parent / source_location(entry)).is_file():
            inner = completion_names(source, sources=False)
            names["tasks"] += inner["tasks"]
            names["tags"] += inner["tags"]
    return names


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
