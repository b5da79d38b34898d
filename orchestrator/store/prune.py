"""Dropping old runs, or only their bulky files."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from orchestrator.errors import StorageError
from orchestrator.store.baseline import Baseline, scored_versions
from orchestrator.store.batches import Journal, unfinished_batches
from orchestrator.store.history import preserve
from orchestrator.store.records import Run
from orchestrator.store.results import Results, as_storage_error
from orchestrator.store.starts import unused_archives

__all__ = ["Removal", "prune"]

_IN_FLIGHT = ("pending", "running")


@dataclass(frozen=True)
class Removal:
    key: str
    run: Run
    paths: list[Path]
    size_bytes: int


def prune(
    results: Results,
    keep: int,
    *,
    keys: Collection[str] | None = None,
    files_only: bool = False,
    dry_run: bool = False,
) -> list[Removal]:
    """Remove what is older than the `keep` newest good runs of each baseline and task.

    Runs in flight, those that an unfinished batch needs and folders that no baseline names are
    left alone. The history keeps the scores.

    Args:
        keys: The baselines to prune. By default, all.
        files_only: Keep the runs, and remove only their archives and transcripts.
        dry_run: Change nothing.
    """
    if not results.keys():
        return []
    with nullcontext() if dry_run else results.locked():
        baselines, journals = results.read_all(), unfinished_batches(results)
        needed = _needed(journals.values(), baselines)
        old = {
            key: [run for run in _old_runs(results, baseline, keep) if run.run_id not in needed]
            for key, baseline in baselines.items()
            if keys is None or key in keys
        }
        removals = _plan_removals(results, baselines, old, files_only=files_only)
        if removals and not journals:  # A batch may be about to use a shared archive.
            removals[-1] = _with_unused_archives(results, removals)
        if dry_run:
            return removals
        if not files_only:
            _drop_from_baselines(results, old)
    for removal in removals:
        for path in removal.paths:
            _remove(path)
    return removals


def _plan_removals(
    results: Results,
    baselines: Mapping[str, Baseline],
    old: Mapping[str, list[Run]],
    *,
    files_only: bool,
) -> list[Removal]:
    # A copied baseline names the same folders, which stay while any baseline keeps their run.
    users = Counter(run.run_id for each in baselines.values() for run in each.runs)
    users.subtract(run.run_id for runs in old.values() for run in runs)
    removals = []
    for key, runs in old.items():
        for run in runs:
            paths = [] if users[run.run_id] else _paths(results, run, files_only)
            if paths or not files_only:
                removals.append(Removal(key, run, paths, sum(map(_size, paths))))
    return removals


def _with_unused_archives(results: Results, removals: list[Removal]) -> Removal:
    """Return the last removal, with the shared archives that no run needs after it."""
    last = removals[-1]
    leaving = {results.run_folder(each.run.run_id).path for each in removals if each.paths}
    archives = unused_archives(results.run_folder(".shared").path.parent, leaving)
    size_bytes = last.size_bytes + sum(map(_size, archives))
    return replace(last, paths=[*last.paths, *archives], size_bytes=size_bytes)


def _drop_from_baselines(results: Results, old: Mapping[str, list[Run]]) -> None:
    for key, runs in old.items():
        if runs:
            with results.editing(key) as baseline:
                preserve(results, key, baseline)
                run_ids = {run.run_id for run in runs}
                baseline.runs = [run for run in baseline.runs if run.run_id not in run_ids]
                baseline.pruned_at = datetime.now(UTC)


def _needed(journals: Iterable[Journal], baselines: Mapping[str, Baseline]) -> set[str]:
    """Return the ids of the runs that these batches would pay for again."""
    ids = set()
    for journal in journals:
        ids |= {slot.run_id for slot in journal.slots}
        if journal.order.until_decided:  # It counts the stored runs, and its reference's too.
            keys = {slot.key for slot in journal.slots} & baselines.keys()
            keys |= {other for key in keys for other in baselines[key].schedules}
            ids |= {run.run_id for key in keys & baselines.keys() for run in baselines[key].runs}
    return ids


def _old_runs(results: Results, baseline: Baseline, keep: int) -> list[Run]:
    """Return the runs beyond the `keep` newest. One that we failed to make does not count."""
    kept: Counter[str | None] = Counter()
    old, young = [], set()
    for run in sorted(baseline.runs, key=lambda run: run.timestamp)[::-1]:
        if kept[run.task] < keep:
            young.add(run.run_id)  # A file edited by hand can hold an id twice.
            kept[run.task] += run.status == "completed" or any(scored_versions(run))
        elif not _in_flight(results, run):
            old.append(run)
    return [run for run in old[::-1] if run.run_id not in young]


def _in_flight(results: Results, run: Run) -> bool:
    try:
        record = Run.model_validate_json(results.run_folder(run.run_id).record.read_bytes())
    except (OSError, ValidationError, ValueError):
        record = run
    return run.status in _IN_FLIGHT or record.status in _IN_FLIGHT


def _paths(results: Results, run: Run, files_only: bool) -> list[Path]:
    """Return what to delete of a run."""
    folder = results.existing_run_folder(run.run_id)
    if folder is None:
        return []
    bulky = [folder.work_archive, folder.base_pack, folder.transcript, folder.attempts]
    return [path for path in bulky if path.exists()] if files_only else [folder.path]


def _size(path: Path) -> int:
    with as_storage_error(path):
        return sum(each.lstat().st_size for each in [path, *path.rglob("*")] if each.is_file())


def _remove(path: Path) -> None:
    try:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StorageError(
            f"{path} could not be removed: {error.strerror}. The baselines are already pruned, so"
            " remove it yourself."
        ) from error
