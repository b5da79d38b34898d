"""Each workflow's batches over time, across its versions, and the drops among them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from datetime import UTC, datetime

from orchestrator.analysis.figures import Gap
from orchestrator.base_schema import BaseSchema
from orchestrator.stats.estimates import mean_of_all
from orchestrator.stats.trend import Drop, gradual_drop, sudden_drops
from orchestrator.store.history import Entry
from orchestrator.units import counted, signed, span

__all__ = ["BatchRow", "Trend", "trends"]

_FEWEST = 3


class BatchRow(BaseSchema):
    batch_id: str
    key: str
    timestamp: str
    n: int
    unscored: int
    tasks: int
    score: float | None
    pass_rate: float | None
    rubrics: dict[str, dict[str, float | None]]
    mean_cost_usd: float | None
    drop: Gap | None
    """Against the batches before it, if that is more than chance."""


class Trend(BaseSchema):
    workflow: str
    batches: list[BatchRow]
    decline: Gap | None
    """Late batches against early ones, if that is more than chance."""
    notes: list[str]


def trends(entries: Sequence[Entry], last: int) -> list[Trend]:
    """Return each workflow's `last` batches. Older ones still count as what came before."""
    workflows = sorted({entry.workflow for entry in entries})
    return [_trend([e for e in entries if e.workflow == name], last) for name in workflows]


def _trend(entries: list[Entry], last: int) -> Trend:
    name, notes = entries[0].workflow, []
    scored = [entry for entry in entries if entry.score is not None]
    batches = [_scores(entry) for entry in scored]
    drops = {}
    for drop in sudden_drops(batches, sum(entry.score is not None for entry in entries[-last:])):
        entry = scored[drop.later[0]]
        drops[entry.batch_id, entry.key] = _gap(drop)
        notes.append(
            f"{entry.key}: a drop in the batch of {_time(entry):%Y-%m-%d %H:%M}, {_change(drop)}"
            f" against the {len(drop.earlier)} before it."
        )
    if decline := gradual_drop(batches):
        notes.append(
            f"{name}: a decline over the last {decline.later.stop - decline.earlier.start} batches,"
            f" {_change(decline)} from the first {len(decline.earlier)} of them to the last"
            f" {len(decline.later)}."
        )
    so_far = counted(len(scored), "scored batch", "es")
    if len(scored) < 2:
        notes.append(f"{name}: {so_far}, so no trend yet.")
    elif not notes:
        notes.append(f"{name}: no drop beyond chance in {so_far}.")
    if small := sum(sum(map(len, batch.values())) < _FEWEST for batch in batches[1:][-last:]):
        notes.append(
            f"{name}: a sudden drop can go unflagged in {counted(small, 'batch', 'es')} of under"
            f" {_FEWEST} runs."
        )
    if len({frozenset(batch) for batch in batches}) > 1:
        notes.append(
            f"{name}: the batches differ in tasks or scoring, so their means are not alike. Drops"
            " are sought only among like runs."
        )
    return Trend(
        workflow=name,
        batches=[_row(each, drops.get((each.batch_id, each.key))) for each in entries[-last:]],
        decline=_gap(decline) if decline else None,
        notes=notes,
    )


def _row(entry: Entry, drop: Gap | None) -> BatchRow:
    scored = [point for point in entry.runs if point.score is not None]
    return BatchRow(
        **entry.model_dump(include={"batch_id", "key", "score", "pass_rate", "rubrics"}),
        timestamp=_time(entry).isoformat(),
        n=len(scored),
        unscored=len(entry.runs) - len(scored),
        tasks=len({point.task for point in scored or entry.runs}),
        mean_cost_usd=mean_of_all(point.cost_usd for point in scored or entry.runs),
        drop=drop,
    )


def _scores(entry: Entry) -> dict[Hashable, list[float]]:
    scores: dict[Hashable, list[float]] = {}
    for point in entry.runs:
        if point.score is not None:
            scores.setdefault((point.task, point.setting), []).append(point.score)
    return scores


def _time(entry: Entry) -> datetime:
    return entry.timestamp.astimezone(UTC)


def _gap(drop: Drop) -> Gap:
    return Gap(difference=drop.found.points, ci_95=drop.found.interval)


def _change(drop: Drop) -> str:
    return f"{signed(drop.found.points)} points ({span(drop.found.interval)})"
