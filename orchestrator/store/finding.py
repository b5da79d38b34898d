"""Finding a run from its id."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import ConfigError, StorageError
from orchestrator.store.records import Run
from orchestrator.store.results import ABLATIONS, UNSTORED, Results
from orchestrator.store.run_folder import RunFolder

__all__ = ["FolderElsewhereError", "find_run", "results_of"]

_Found = TypeVar("_Found")
_RUNS = ("*/runs", "*/scripted/runs")


class FolderElsewhereError(ConfigError):
    """A baseline holds the run, but the run's folder is not on this machine."""

    def __init__(self, run: Run, results: Results) -> None:
        super().__init__(
            f"The folder of {run.run_id} is not here. Git does not keep run folders, and"
            " `bench merge FILE RESULTS_DIR` copies them from the results that have them."
        )
        self.run = run
        self.results = results


def find_run(results_dir: Path, name: str) -> RunFolder:
    """Return the run with this folder, this id, or this part of an id, in any benchmark."""
    if RunFolder(Path(name)).record.is_file():
        return RunFolder(Path(name))
    nests = (f"{UNSTORED}/*", f"{ABLATIONS}/*/*")
    places = [*_RUNS, *(f"{runs}/{nest}/{runs}" for runs in _RUNS for nest in nests)]
    records = sorted(path for place in places for path in results_dir.glob(f"{place}/*/run.json"))
    if folder := _only_match(name, {record.parent: record.parent.name for record in records}):
        return RunFolder(folder)
    stored = {run.run_id: (run, results) for run, results in _stored_runs(results_dir)}
    if run_id := _only_match(name, {each: each for each in stored}):
        raise FolderElsewhereError(*stored[run_id])
    raise ConfigError(
        f"There is no run `{name}` under {results_dir}. Is --results-dir right? `bench prune`"
        " removes old runs."
    )


def results_of(folder: RunFolder) -> Results:
    """Return the results that a run's folder lies in."""
    return _results_at(folder.path.resolve().parent.parent)


def _results_at(folder: Path) -> Results:
    scripted = folder.name == "scripted"
    own = folder.parent if scripted else folder
    return Results(own.parent, own.name, scripted=scripted)


def _only_match(name: str, ids: Mapping[_Found, str]) -> _Found | None:
    exact = [each for each, run_id in ids.items() if run_id == name]
    found = exact or [each for each, run_id in ids.items() if name in run_id]
    if len(found) > 1:
        some = ", ".join(ids[each] for each in found[:5])
        raise ConfigError(f"`{name}` fits {len(found)} runs, such as {some}. Give more of the id.")
    return found[0] if found else None


def _stored_runs(results_dir: Path) -> Iterable[tuple[Run, Results]]:
    for results in map(_results_at, [*results_dir.glob("*/"), *results_dir.glob("*/scripted/")]):
        for key in results.keys():  # noqa: SIM118
            with suppress(StorageError):  # Another benchmark's damaged file is no reason to stop.
                yield from ((run, results) for run in results.read(key).runs)
