"""The record of every batch, which outlives the runs themselves."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from orchestrator.bundles import digest
from orchestrator.errors import StorageError
from orchestrator.store.baseline import Baseline, scored_versions, without_aside, workflow_of
from orchestrator.store.fields import TASK_FIELDS, Record, Score, Time
from orchestrator.store.records import Run
from orchestrator.store.results import Results, as_storage_error, require_no_conflict

__all__ = [
    "Entry",
    "Point",
    "parse_history",
    "preserve",
    "read_history",
    "record_batch",
    "rubric_means",
    "write_history",
]

Ratings = Mapping[str, Mapping[str, int | None]]


class Point(Record):
    """The part of a run that the history keeps."""

    run_id: str
    task: str | None
    setting: str | None
    """A digest of the task and its scoring. Only scores with the same digest are compared."""
    score: Score | None
    passed: bool | None
    rubrics: dict[str, dict[str, int | None]]
    cost_usd: float | None


class Entry(Record):
    """One batch's runs of one baseline."""

    batch_id: str
    key: str
    workflow: str
    timestamp: Time
    score: float | None
    pass_rate: float | None
    """From 0 to 100."""
    rubrics: dict[str, dict[str, float | None]]
    runs: list[Point]


def record_batch(
    results: Results, batch_id: str, runs: Sequence[Run], keys: Mapping[str, str]
) -> None:
    """Add a batch to the history, or replace it there. `keys` gives each run id's baseline."""
    with results.locked():
        entries = [entry for entry in _read(results) if entry.batch_id != batch_id]
        stored = results.keys()
        for key in dict.fromkeys(keys[run.run_id] for run in runs):
            own = [run for run in runs if keys[run.run_id] == key]
            baseline = Baseline(workflow_name=own[0].workflow_name, runs=[])
            if key in stored:
                baseline = results.read(key)
            entries.append(_entry(batch_id, key, baseline, own, None))
        write_history(results, entries)


def read_history(results: Results, baselines: Mapping[str, Baseline]) -> list[Entry]:
    """Return every batch, oldest first.

    Where a baseline still holds a run, it overrides the history file. That way the history shows
    a rescoring, and also a batch that was killed before it was recorded.
    """
    entries = {(entry.batch_id, entry.key): entry for entry in _read(results)}
    # A run that was set aside stays in the line in which it was recorded.
    recorded = {
        (point.run_id, without_aside(entry.key)): (entry.batch_id, entry.key)
        for entry in entries.values()
        for point in entry.runs
    }
    for key, baseline in baselines.items():
        batches: dict[tuple[str, str], list[Run]] = {}
        family = without_aside(key)
        for run in baseline.runs:
            own_line = run.evaluation_id or str(run.timestamp.date()), key
            batches.setdefault(recorded.get((run.run_id, family), own_line), []).append(run)
        for line, runs in batches.items():
            entries[line] = _entry(*line, baseline, runs, entries.get(line))
    return sorted(entries.values(), key=lambda entry: entry.timestamp)


def preserve(results: Results, key: str, baseline: Baseline) -> None:
    """Copy a baseline's runs into the history. Call this before runs are pruned from it."""
    with results.locked():
        write_history(results, read_history(results, {key: baseline}))


def rubric_means(ratings: Iterable[Ratings]) -> dict[str, dict[str, float | None]]:
    """Return the mean rating by document and dimension. N/A enters no mean."""
    found: dict[str, dict[str, list[int]]] = {}
    for documents in ratings:
        for document, dimensions in documents.items():
            for dimension, rating in dimensions.items():
                known = found.setdefault(document, {}).setdefault(dimension, [])
                if rating is not None:
                    known.append(rating)
    return {
        document: {name: fmean(known) if known else None for name, known in dimensions.items()}
        for document, dimensions in found.items()
    }


def _entry(
    batch_id: str, key: str, baseline: Baseline, runs: Sequence[Run], old: Entry | None
) -> Entry:
    """Summarise a batch's runs of one baseline. Runs that only `old` still has are kept."""
    by_id = {point.run_id: point for point in old.runs} if old else {}
    by_id |= {point.run_id: point for point in _points(baseline, runs)}
    return Entry(
        batch_id=batch_id,
        key=key,
        workflow=workflow_of(key, baseline),
        timestamp=old.timestamp if old else min(run.timestamp for run in runs),
        **_summary(list(by_id.values())),
    )


def _summary(points: list[Point]) -> dict[str, Any]:
    """Return the fields of an `Entry` that follow from its runs."""
    passes = ((point.task, 100 * point.passed) for point in points if point.passed is not None)
    return {
        "score": _mean_over_tasks((point.task, point.score) for point in points),
        "pass_rate": _mean_over_tasks(passes),
        "rubrics": rubric_means(point.rubrics for point in points),
        "runs": points,
    }


def _points(baseline: Baseline, runs: Sequence[Run]) -> Iterator[Point]:
    @cache
    def setting(work: str | None, scoring: str | None) -> str | None:
        fields = baseline.fingerprints.get(work or "", {})
        return scoring and digest([scoring, *map(fields.get, TASK_FIELDS)])

    for stored in runs:
        run = next(scored_versions(stored), stored)  # The last good scoring, if there is one.
        scoring = run.scorings[-1] if run.scorings else None
        yield Point(
            run_id=run.run_id,
            task=run.task,
            setting=setting(run.work_fingerprint, run.scoring_fingerprint),
            score=run.score,
            passed=scoring.is_pass if scoring and run.score is not None else None,
            rubrics=scoring.rubrics if scoring else {},
            cost_usd=run.metrics.total_cost_usd,
        )


def _mean_over_tasks(values: Iterable[tuple[str | None, float | None]]) -> float | None:
    """Return the mean of the tasks' means."""
    by_task: dict[str | None, list[float]] = {}
    for task, value in values:
        if value is not None:
            by_task.setdefault(task, []).append(value)
    return fmean(map(fmean, by_task.values())) if by_task else None


def parse_history(path: Path, content: bytes) -> list[Entry]:
    """Return the lines of one version of a history file."""
    entries = []
    for number, line in enumerate(content.removeprefix(BOM_UTF8).splitlines(), 1):
        try:
            if line.strip():
                entries.append(Entry.model_validate_json(line))
        except ValidationError as error:
            require_no_conflict(path, content)
            raise StorageError(
                f"{path}, line {number}, is not a whole batch"
                f" ({error.errors()[0]['msg']}). The file was left as it is: restore it from git,"
                " or delete the line."
            ) from error
    return entries


def write_history(results: Results, entries: list[Entry]) -> None:
    """Write the history, with each batch once. The caller holds the lock."""
    if not entries:
        return
    ordered = sorted(_each_once(entries), key=lambda entry: entry.timestamp)
    lines = [entry.model_dump_json() for entry in ordered]
    with as_storage_error(results.history):
        stored = results.history.read_bytes().splitlines() if results.history.exists() else []
    if sorted(stored) == sorted(line.encode() for line in lines):
        return  # A merge by git may have left them in another order, which is no change.
    results.write(results.history, "\n".join(lines))
    # git then keeps the lines of both sides of a merge, and reports no conflict.
    if not (attributes := results.folder / ".gitattributes").exists():
        results.write(attributes, f"{results.history.name} merge=union")


def _read(results: Results) -> list[Entry]:
    if not results.history.exists():
        return []
    with as_storage_error(results.history):
        return _each_once(parse_history(results.history, results.history.read_bytes()))


def _each_once(entries: list[Entry]) -> list[Entry]:
    """Join the lines of the same batch and baseline, which a merge can leave."""
    distinct: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        earlier = distinct.setdefault((entry.batch_id, entry.key), entry)
        if earlier is not entry:
            # Of two copies of a run, one with a score comes last and so is kept.
            points = sorted([*entry.runs, *earlier.runs], key=lambda point: point.score is not None)
            by_id = {p.run_id: p for p in earlier.runs} | {p.run_id: p for p in points}
            update = _summary(list(by_id.values()))
            distinct[entry.batch_id, entry.key] = earlier.model_copy(update=update)
    return list(distinct.values())
