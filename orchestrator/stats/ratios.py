"""Estimates the ratio of two workflows' mean costs on the same tasks, with its interval.

The ratio is that of the means, because a bill is a sum. The interval is made on a log scale, which
suits the long upper tail of costs.
"""

from __future__ import annotations

import math
from statistics import fmean
from typing import Literal, NamedTuple

from orchestrator.stats.estimates import ALPHA, Groups, StandardError, variance

__all__ = ["CostVerdict", "Ratio", "ratio"]

CostVerdict = Literal["cheaper", "dearer", "inconclusive"]

_UNSEEN_EXCESS = 0.5
"""Each side is taken to have one more run, which costs this share more than its mean."""
_ALPHA_FOR_A_SAVING = ALPHA / 5
"""The upper end is stricter, because most samples of a long-tailed cost lie below its mean."""
_WIDEST_LOG_MARGIN = 20.0


class Ratio(NamedTuple):
    """The candidate's mean cost divided by the reference's."""

    value: float
    interval: tuple[float, float] | None = None

    @property
    def verdict(self) -> CostVerdict:
        low, high = self.interval or (0, math.inf)
        if high < 1:
            return "cheaper"
        return "dearer" if low > 1 else "inconclusive"


def ratio(candidate: Groups, reference: Groups, correction: float = 1) -> Ratio | None:
    """Return the ratio of the means of the tasks' means, or None if the reference costs nothing."""
    ours, theirs = (fmean(map(fmean, side)) for side in (candidate, reference))
    if not theirs:
        return None
    value, run_once = ours / theirs, min(map(len, [*candidate, *reference])) == 1
    if not ours or (run_once and len(candidate) == 1):
        return Ratio(value)
    relative = [
        ([cost / ours for cost in a], [cost / theirs for cost in b])
        for a, b in zip(candidate, reference, strict=True)
    ]
    errors = [_between_tasks(relative)] if run_once else _within_tasks(relative)
    unseen = math.hypot(*(_UNSEEN_EXCESS / sum(map(len, side)) for side in (candidate, reference)))
    errors = [StandardError(math.hypot(each.value, unseen), max(each.df, 1)) for each in errors]

    def factor(alpha: float) -> float:
        margin = max(error.margin(alpha / correction) for error in errors)
        return math.exp(min(margin, _WIDEST_LOG_MARGIN))

    return Ratio(value, (value / factor(ALPHA), value * factor(_ALPHA_FOR_A_SAVING)))


def _between_tasks(pairs: list[tuple[list[float], list[float]]]) -> StandardError:
    gaps = [fmean(a) - fmean(b) for a, b in pairs]
    return StandardError(math.sqrt(variance(gaps) / len(gaps)), len(gaps) - 1)


def _within_tasks(pairs: list[tuple[list[float], list[float]]]) -> list[StandardError]:
    """Return Welch's error, and one that gives both sides the larger of their spreads.

    A side that has not yet met one of its dear runs has both a low mean and a small spread. The
    second error does not trust that spread.
    """
    tiny = 1e-12  # Keeps the degrees of freedom defined where the costs do not vary.
    sides = [[(variance(g) + tiny, len(g)) for g in side] for side in zip(*pairs, strict=True)]
    wider = max(sides, key=lambda side: sum(spread for spread, _ in side))
    own = [(spread / n, n - 1) for side in sides for spread, n in side]
    shared = [
        (spread / n, n - 1)
        for side in sides
        for (spread, _), (_, n) in zip(wider, side, strict=True)
    ]
    return [StandardError.of_sum(parts, len(pairs)) for parts in (own, shared)]
