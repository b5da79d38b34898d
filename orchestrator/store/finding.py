"""Finding a run's folder from its id."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import ConfigError
from orchestrator.store.run_folder import RunFolder

__all__ = ["find_run"]


def find_run(results_dir: Path, name: str) -> RunFolder:
    """Return the run with this folder, this id, or this part of an id, in any benchmark."""
    if RunFolder(Path(name)).record.is_file():
        return RunFolder(Path(name))
    records = [
        *results_dir.glob("*/runs/*/run.json"),
        *results_dir.glob("*/scripted/runs/*/run.json"),
    ]
    folders = sorted(record.parent for record in records)
    exact = [folder for folder in folders if folder.name == name]
    found = exact or [folder for folder in folders if name in folder.name]
    if len(found) == 1:
        return RunFolder(found[0])
    if found:
        some = ", ".join(folder.name for folder in found[:5])
        raise ConfigError(f"`{name}` fits {len(found)} runs, such as {some}. Give more of the id.")
    raise ConfigError(
        f"There is no run `{name}` under {results_dir}. Is --results-dir right? A run's folder is"
        " not kept in git, and `bench prune` removes it."
    )
