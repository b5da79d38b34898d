"""Drops in a series of batches. A steady series is flagged at most 5% of the time."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from orchestrator.stats.differences import Difference, difference

__all__ = ["Batches", "Drop", "gradual_drop", "sudden_drops"]

Batches = Sequence[Mapping[Hashable, Sequence[float]]]
"""The scores of each batch by task, oldest first."""

_MEMORY = 10
_SHORTEST = 3


class Drop(NamedTuple):
    earlier: range
    later: range
    found: Difference


def sudden_drops(batches: Batches, last: int) -> list[Drop]:
    """Hold each of the `last` batches against the ten before it."""
    tested = range(max(1, len(batches) - last), len(batches))
    return _drops(batches, [(range(max(0, i - _MEMORY), i), range(i, i + 1)) for i in tested])


def gradual_drop(batches: Batches) -> Drop | None:
    """Hold the last third against the first: of the series, of its later half, and so on."""
    spans, end, length = [], len(batches), len(batches)
    while length >= _SHORTEST:
        third = (length + 1) // 3
        spans.append((range(end - length, end - length + third), range(end - third, end)))
        length //= 2
    return min(_drops(batches, spans), key=lambda drop: drop.found.points, default=None)


def _drops(batches: Batches, spans: Sequence[tuple[range, range]]) -> list[Drop]:
    # Rises are not flagged, so each of the two kinds of drop takes half of the 5%.
    drops = []
    for earlier, later in spans:
        old, new = _gather(batches, earlier), _gather(batches, later)
        if tasks := [task for task in new if task in old]:
            found = difference([new[t] for t in tasks], [old[t] for t in tasks], len(spans))
            if found.verdict == "worse":
                drops.append(Drop(earlier, later, found))
    return drops


def _gather(batches: Batches, span: range) -> dict[Hashable, list[float]]:
    scores: dict[Hashable, list[float]] = {}
    for index in span:
        for task, values in batches[index].items():
            scores.setdefault(task, []).extend(values)
    return scores
