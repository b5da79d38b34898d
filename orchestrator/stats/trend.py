"""Finds drops in a series of batches. A steady series is flagged at most 5% of the time."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from orchestrator.stats.differences import Difference, difference

__all__ = ["Batches", "Drop", "gradual_drop", "sudden_drops"]

Batches = Sequence[Mapping[Hashable, Sequence[float]]]
"""The scores of each batch by task, oldest first."""

_WINDOW = 10
_MIN_BATCHES = 3


class Drop(NamedTuple):
    """A significant fall in score from one range of batches to a later one."""

    earlier: range
    later: range
    difference: Difference


def sudden_drops(batches: Batches, last: int) -> list[Drop]:
    """Test each of the `last` batches against the ten before it."""
    tested = range(max(1, len(batches) - last), len(batches))
    return _significant_drops(
        batches, [(range(max(0, i - _WINDOW), i), range(i, i + 1)) for i in tested]
    )


def gradual_drop(batches: Batches) -> Drop | None:
    """Test the last third against the first, in the whole series, its later half, and so on."""
    spans, end, length = [], len(batches), len(batches)
    while length >= _MIN_BATCHES:
        third = (length + 1) // 3
        spans.append((range(end - length, end - length + third), range(end - third, end)))
        length //= 2
    return min(
        _significant_drops(batches, spans), key=lambda drop: drop.difference.points, default=None
    )


def _significant_drops(batches: Batches, spans: Sequence[tuple[range, range]]) -> list[Drop]:
    # Rises are not flagged, so each of the two kinds of drop takes half of the 5%.
    drops = []
    for earlier, later in spans:
        old, new = _scores_by_task(batches, earlier), _scores_by_task(batches, later)
        if tasks := [task for task in new if task in old]:
            result = difference([new[t] for t in tasks], [old[t] for t in tasks], len(spans))
            if result.verdict == "worse":
                drops.append(Drop(earlier, later, result))
    return drops


def _scores_by_task(batches: Batches, span: range) -> dict[Hashable, list[float]]:
    scores: dict[Hashable, list[float]] = {}
    for index in span:
        for task, values in batches[index].items():
            scores.setdefault(task, []).extend(values)
    return scores
