"""Means and differences of scores from 0 to 100, with their uncertainty.

Scores come grouped by task and are never pooled: each task weighs the same, and the gap between
easy and hard tasks does not count as noise. With one task, this is Student's interval and
Welch's test.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, stdev, variance
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

__all__ = ["ALPHA", "Difference", "Summary", "difference", "holm", "summarise"]

ALPHA = 0.05

Groups = Sequence[Sequence[float]]
_NO_SPREAD = 1e-9


class Summary(NamedTuple):
    mean: float | None
    std: float | None
    ci_95: tuple[float, float] | None
    n: int


class Difference(NamedTuple):
    points: float
    p_value: float | None
    """None when there are too few runs for a test."""


def summarise(groups: Groups) -> Summary:
    """Return the mean of the tasks' means, with its 95% interval."""
    scores = [score for group in groups for score in group]
    if len(scores) < 2:
        return Summary(scores[0] if scores else None, None, None, len(scores))
    means = [fmean(group) for group in groups]
    mean = fmean(means)
    if min(map(len, groups)) > 1:
        error, freedom = _standard_error(groups, 1 / len(groups))
    else:
        error, freedom = _standard_error([means], 1)
    if error > _NO_SPREAD:
        half = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
        low, high = max(0.0, mean - half), min(100.0, mean + half)
    else:
        # Equal scores do not prove that there is no spread. This share of runs could have scored
        # anything and still have been missed (Clopper and Pearson's bound).
        unseen = 1 - (ALPHA / 2) ** (1 / len(scores))
        low, high = mean * (1 - unseen), mean + (100 - mean) * unseen
    return Summary(mean, stdev(scores), (low, high), len(scores))


def difference(ours: Groups, theirs: Groups) -> Difference:
    """Test whether two workflows differ on the same tasks, given in the same order."""
    pairs = list(zip(ours, theirs, strict=True))
    gaps = [fmean(a) - fmean(b) for a, b in pairs]
    points = fmean(gaps)
    if min(map(len, [*ours, *theirs])) > 1:
        error, freedom = _standard_error([*ours, *theirs], 1 / len(pairs))
        splits = [math.comb(len(a) + len(b), len(a)) for a, b in pairs]
    elif len(pairs) > 1:
        error, freedom = _standard_error([gaps], 1)
        splits = [2] * len(pairs)
    else:
        return Difference(points, None)
    if error > _NO_SPREAD:
        return Difference(points, float(2 * stdtr(freedom, -abs(points) / error)))
    # Without spread there is no t. What remains is the chance of dealing the runs out this cleanly.
    signs = {gap > 0 for gap in gaps if abs(gap) > _NO_SPREAD}
    ways = math.prod(n for n, gap in zip(splits, gaps, strict=True) if abs(gap) > _NO_SPREAD)
    return Difference(points, min(1.0, 2 / ways) if len(signs) == 1 else 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, by Holm's method. The order is kept."""
    corrected = [1.0] * len(p_values)
    floor = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        corrected[index] = floor
    return corrected


def _standard_error(samples: Groups, weight: float) -> tuple[float, float]:
    """Return that of a weighted sum of the samples' means, and Satterthwaite's freedom."""
    parts = [(weight**2 * variance(each) / len(each), len(each) - 1) for each in samples]
    total = sum(part for part, _ in parts)
    spread = sum(part**2 / freedom for part, freedom in parts)
    return math.sqrt(total), total**2 / spread if spread else 0.0
