"""Merging results: the two sides of a git conflict, a teammate's folder or a CI job's shards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import Field
from structlog import get_logger

from orchestrator.base_schema import BaseSchema
from orchestrator.config.load import load_benchmark
from orchestrator.errors import ConfigError, StorageError
from orchestrator.inputs.conflicts import (
    mark_resolved,
    merged_versions,
    split_markers,
    unmerged_files,
)
from orchestrator.store.baseline import Baseline
from orchestrator.store.copying import copy_run_folder
from orchestrator.store.history import Entry, parse_history, write_history
from orchestrator.store.merging import Merger
from orchestrator.store.results import Results, as_storage_error

__all__ = ["Merged", "merge"]

_Parsed = TypeVar("_Parsed")

log = get_logger(__name__)


class MergedBaseline(BaseSchema):
    key: str
    scripted: bool
    runs: int
    added: int


class Merged(BaseSchema):
    """What `bench merge` did, as `--json` prints it."""

    baselines: list[MergedBaseline] = Field(default_factory=list)
    """The baselines that took runs or had a conflict."""
    resolved: list[str] = Field(default_factory=list)
    """The files that git no longer lists as conflicted."""
    folders: int = 0
    """The number of run folders that were copied."""


def merge(file: Path, folders: Sequence[Path], results_dir: Path) -> Merged:
    """Resolve git's conflicts in a benchmark's results, then take in those of other folders."""
    name = load_benchmark(file, inputs=False).name
    others = [_results_in(folder, name) for folder in folders]
    merged = Merged()
    for scripted in (False, True):
        ours = Results(results_dir, name, scripted=scripted)
        theirs = [each.scripted_twin() if scripted else each for each in others]
        theirs = [each for each in theirs if each.folder != ours.folder and _has_results(each)]
        if theirs or _has_results(ours):
            with ours.locked():
                _merge_into(ours, theirs, merged)
    return merged


def _results_in(folder: Path, name: str) -> Results:
    """Return the benchmark's results in a results folder, a clone or the benchmark's own folder."""
    real = folder.resolve()
    places = [(real, name), (real / "results", name)]
    if real.name == name:
        places.append((real.parent, name))
    for results in (Results(*place, scripted=False) for place in places):
        if _has_results(results) or _has_results(results.scripted_twin()):
            return results
    raise ConfigError(f"{folder} holds no results of `{name}`. They would be in {folder / name}.")


def _has_results(results: Results) -> bool:
    return any("-v" in key for key in results.keys()) or results.history.exists()  # noqa: SIM118


def _merge_into(ours: Results, others: list[Results], merged: Merged) -> None:
    """Read everything first, so that a damaged file stops the merge before it changes anything."""
    unmerged, in_git = unmerged_files(ours.folder), merged_versions(ours.folder)
    merger = Merger(ours, {})
    conflicted = _take_in_own(ours, in_git, merger)
    history = _history(ours, in_git)
    incoming = [(other, other.read_all()) for other in others]
    for other, baselines in incoming:
        history += _history(other, {})
        for key, baseline in baselines.items():
            merger.take_in(key, baseline)
    for other, baselines in incoming:
        run_ids = {run.run_id for baseline in baselines.values() for run in baseline.runs}
        merged.folders += sum(_copy_folder(run_id, other, ours) for run_id in sorted(run_ids))
    merger.save()
    write_history(ours, history)
    resolved = unmerged & {ours.history.name, *(f"{key}.json" for key in merger.baselines)}
    mark_resolved(ours.folder, resolved)
    merged.resolved += [str(ours.folder / name) for name in sorted(resolved)]
    _report(merger, conflicted, merged, scripted=ours.scripted)


def _report(merger: Merger, conflicted: set[str], merged: Merged, *, scripted: bool) -> None:
    merged.baselines += [
        MergedBaseline(key=key, scripted=scripted, runs=len(each.runs), added=merger.added[key])
        for key, each in sorted(merger.baselines.items())
        if merger.added[key] or key in conflicted
    ]
    for (key, aside), fields in merger.set_aside.items():
        message = f"Some runs of {key} differ from the others in {', '.join(sorted(fields))}."
        log.warning("runs_set_aside", message=f"{message} They are kept apart, in {aside}.")


def _take_in_own(ours: Results, in_git: dict[str, list[bytes]], merger: Merger) -> set[str]:
    """Give the merger each baseline with its other versions. Return the keys that had markers."""
    versions: dict[str, list[Baseline]] = {}
    conflicted = set()
    for key in ours.keys():  # noqa: SIM118
        if ours.is_stray(key):
            continue
        path = ours.folder / f"{key}.json"
        versions[key] = _versions(path, in_git, partial(ours.parse, key))
        merger.baselines[key] = versions[key][0]
        if len(split_markers(path.read_bytes())) > 1:
            conflicted.add(key)
            merger.rewrite(key)
    for key, (_, *others) in versions.items():
        for baseline in others:
            merger.take_in(key, baseline)
    return conflicted


def _history(results: Results, in_git: dict[str, list[bytes]]) -> list[Entry]:
    versions = _versions(results.history, in_git, partial(parse_history, results.history))
    return [entry for version in versions for entry in version]


def _versions(
    path: Path, in_git: dict[str, list[bytes]], parse: Callable[[bytes], _Parsed]
) -> list[_Parsed]:
    """Return all the versions of a file, ours first."""
    if not path.exists():
        return []
    with as_storage_error(path):
        on_disk = split_markers(path.read_bytes())
    committed = [parse(side) for each in in_git.get(path.name, []) for side in split_markers(each)]
    if len(on_disk) == 1 or not committed:
        return [*map(parse, on_disk), *committed]
    for side in on_disk:
        with suppress(StorageError):  # git has mixed both sides' lines, so this need not be valid.
            committed.append(parse(side))
    return committed


def _copy_folder(run_id: str, source: Results, target: Results) -> bool:
    try:
        return copy_run_folder(run_id, source, target)
    except StorageError as error:
        message = f"{run_id} is merged, but not all of its files. {error}"
        log.warning("run_folder_not_copied", message=message, run_id=run_id)
        return False
