"""Follows each workflow's batches over time, across its versions, and finds drops in score."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime

from orchestrator.analysis.models import Gap
from orchestrator.base_schema import BaseSchema
from orchestrator.stats.estimates import mean_of_all
from orchestrator.stats.trend import Batches, Drop, gradual_drop, sudden_drops
from orchestrator.store.history import Entry
from orchestrator.units import counted, signed, span

__all__ = ["BatchRow", "Trend", "trends"]

_SMALL_BATCH = 3
"""In a batch with fewer runs than this, a sudden drop may not reach significance."""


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
    """The significant drop from the batches before this one, if there is one."""

    def mean_rating(self, document: str) -> float | None:
        """Return the mean over the rated dimensions of a document's rubric."""
        ratings = self.rubrics.get(document, {}).values()
        return mean_of_all(rating for rating in ratings if rating is not None)


class Trend(BaseSchema):
    workflow: str
    batches: list[BatchRow]
    decline: Gap | None
    """The significant drop from early batches to late ones, if there is one."""
    notes: list[str]


def trends(entries: Sequence[Entry], last: int) -> list[Trend]:
    """Return each workflow's `last` batches. Drops are also tested against older ones."""
    workflows = sorted({entry.workflow for entry in entries})
    return [_trend([e for e in entries if e.workflow == name], last) for name in workflows]


def _trend(entries: list[Entry], last: int) -> Trend:
    name, notes = entries[0].workflow, []
    scored = [entry for entry in entries if entry.score is not None]
    batches = [_scores(entry) for entry in scored]
    shown, drops = entries[-last:], {}
    for drop in sudden_drops(batches, sum(entry.score is not None for entry in shown)):
        entry = scored[drop.later[0]]
        drops[entry.batch_id, entry.key] = _gap(drop)
        notes.append(
            f"{entry.key}: a drop in the batch of {_utc_time(entry):%Y-%m-%d %H:%M},"
            f" {_describe(drop)} against the {len(drop.earlier)} before it."
        )
    if decline := gradual_drop(batches):
        notes.append(
            f"{name}: a decline over the last {decline.later.stop - decline.earlier.start} batches,"
            f" {_describe(decline)} from the first {len(decline.earlier)} of them to the last"
            f" {len(decline.later)}."
        )
    so_far = counted(len(scored), "scored batch", "es")
    if len(scored) < 2:
        notes.append(f"{name}: {so_far}, so no trend yet.")
    elif not notes:
        notes.append(f"{name}: no drop beyond chance in {so_far}.")
    return Trend(
        workflow=name,
        batches=[_row(each, drops.get((each.batch_id, each.key))) for each in shown],
        decline=_gap(decline) if decline else None,
        notes=[*notes, *_caveats(name, batches, last)],
    )


def _caveats(name: str, batches: Batches, last: int) -> Iterator[str]:
    tested = batches[1:][-last:]
    if small := sum(sum(map(len, batch.values())) < _SMALL_BATCH for batch in tested):
        yield (
            f"{name}: a sudden drop can go unflagged in {counted(small, 'batch', 'es')} of under"
            f" {_SMALL_BATCH} runs."
        )
    if len({frozenset(batch) for batch in batches}) > 1:
        yield (
            f"{name}: the batches differ in tasks or scoring, so their means are not alike. Drops"
            " are sought only among like runs."
        )


def _row(entry: Entry, drop: Gap | None) -> BatchRow:
    scored = [point for point in entry.runs if point.score is not None]
    return BatchRow(
        **entry.model_dump(include={"batch_id", "key", "score", "pass_rate", "rubrics"}),
        timestamp=_utc_time(entry).isoformat(),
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


def _utc_time(entry: Entry) -> datetime:
    return entry.timestamp.astimezone(UTC)


def _gap(drop: Drop) -> Gap:
    return Gap(difference=drop.difference.points, ci_95=drop.difference.interval)


def _describe(drop: Drop) -> str:
    return f"{signed(drop.difference.points)} points ({span(drop.difference.interval)})"
