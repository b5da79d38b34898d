"""Writing a report or a trajectory to the file that the user named."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import ConfigError
from orchestrator.store.results import as_storage_error
from orchestrator.store.run_folder import RunFolder

__all__ = ["write_output"]


def write_output(path: Path, content: bytes) -> None:
    """Write the file, unless it would replace a stored result or be mistaken for one."""
    with as_storage_error(path):
        if _is_reserved(path.resolve()):
            raise ConfigError(f"--output: {path} would be among stored results. Choose another.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _is_reserved(path: Path) -> bool:
    """Return whether this is a run's own file, or would be read as a baseline or the history."""
    folder = RunFolder(path.parent)
    if folder.record.exists():
        return path in vars(folder).values() or path.match("scoring-*.json")
    if path.suffix not in (".json", ".jsonl"):
        return False
    return any(each.is_file() and _is_baseline(each) for each in path.parent.glob("*-v*.json"))


def _is_baseline(path: Path) -> bool:
    """Tell a baseline from a trajectory or a report that is named after one."""
    with path.open("rb") as file:
        start = file.read(200)
    return b'"workflow_name"' in start and b'"benchmark"' not in start
