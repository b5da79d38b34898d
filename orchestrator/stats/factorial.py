"""A two-level factorial experiment, in which every run informs the effect of every part.

An arm says which parts a run has. The arms are the rows of a Hadamard matrix and their opposites,
a design known as a fold-over. Each part is in half of the arms, and the others are balanced across
those halves. So neither another part nor the interplay of two can pass for a part's own effect.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from statistics import fmean
from typing import NamedTuple

from orchestrator.stats.estimates import ALPHA, NO_SPREAD, StandardError

__all__ = [
    "Arm",
    "Effect",
    "cost_effects",
    "is_worth_keeping",
    "plan_arms",
    "plan_repeats",
    "score_effects",
]

Arm = Sequence[bool]
"""Whether a run has each part."""
Values = Sequence[Sequence[Sequence[float | None]]]
"""The value of each run, by task and then by arm. None stands for a run that has none."""
_Filled = list[list[list[float]]]

_FEWEST_RUNS = 16
_ALPHA_FOR_SCORES = 0.8 * ALPHA
_ALPHA_FOR_COSTS = ALPHA - _ALPHA_FOR_SCORES
"""The two add up to 5%, so that all the intervals of an experiment hold together."""
_UNSEEN_EXCESS = 0.5
"""A run that has not been seen yet is taken to cost this share more than the mean."""


class Effect(NamedTuple):
    """The mean with a part minus the mean without it."""

    size: float
    interval: tuple[float, float]
    """The 95% interval, corrected for the number of intervals."""

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies on that side of 0, and else 0."""
        low, high = self.interval
        return (low > 0) - (high < 0)


def plan_arms(parts: int) -> list[Arm]:
    """Return the arms, each followed by its opposite. The first has every part."""
    matrix = next(filter(None, map(_hadamard, count(parts))))
    rows = [[row[part] == matrix[0][part] for part in range(parts)] for row in matrix]
    return [arm for row in rows for arm in (row, [not has for has in row])]


def plan_repeats(runs: int, arms: int, tasks: int) -> int:
    """Return how often to run each arm, so that a task has `runs` with each part and without."""
    for_a_spread = 2 if arms == 2 else 1  # With one part, only repeats can show the noise.
    return max(math.ceil(2 * runs / arms), math.ceil(_FEWEST_RUNS / arms / tasks), for_a_spread)


def score_effects(arms: Sequence[Arm], scores: Values) -> list[Effect] | None:
    """Return each part's effect, or None if a task has no score at all.

    An interval also covers whatever the runs without a score would have scored.
    """
    known = [[score for arm in task for score in arm if score is not None] for task in scores]
    if not all(known):
        return None
    means, runs = [fmean(each) for each in known], len(arms) * len(scores[0][0])
    filled = [
        [[mean if score is None else score for score in arm] for arm in task]
        for task, mean in zip(scores, means, strict=True)
    ]
    gaps = [
        (runs - len(own)) * max(mean, 100 - mean) for own, mean in zip(known, means, strict=True)
    ]
    sizes, variances = _fit(arms, filled)
    outlier = _assumed_outlier([score for own in known for score in own], sizes, variances)
    error = _standard_error(variances, len(sizes), runs, outlier)
    margin = error.margin(_ALPHA_FOR_SCORES / len(sizes)) + fmean(gaps) / (runs / 2)
    return [Effect(size, (max(size - margin, -100), min(size + margin, 100))) for size in sizes]


def cost_effects(arms: Sequence[Arm], costs: Values) -> list[Effect] | None:
    """Return each part's effect on the cost of a run, or None if any cost is unknown."""
    filled = [[[cost for cost in arm if cost is not None] for arm in task] for task in costs]
    known = [cost for task in filled for arm in task for cost in arm]
    runs = len(arms) * len(costs[0][0])
    if len(known) < runs * len(costs) or not any(known):
        return None
    sizes, variances = _fit(arms, filled)
    error = _standard_error(variances, len(sizes), runs, _UNSEEN_EXCESS * fmean(known))
    margin = error.margin(_ALPHA_FOR_COSTS / len(sizes))
    return [Effect(size, (size - margin, size + margin)) for size in sizes]


def is_worth_keeping(score: Effect, cost: Effect | None, min_difference: float) -> bool:
    """Tell whether a part stays in the lean workflow. One that may matter is kept."""
    if score.sign:
        return score.sign > 0
    return score.size >= min_difference or (cost is not None and cost.sign < 0)


def _hadamard(size: int) -> list[list[int]] | None:
    """Return a square of 1 and -1 with orthogonal columns, by Sylvester's or Paley's method."""
    if size == 1:
        return [[1]]
    if size % 2 == 0 and (half := _hadamard(size // 2)):
        return [[*row, *(sign * each for each in row)] for sign in (1, -1) for row in half]
    prime = size - 1
    if size % 4 or any(prime % divisor == 0 for divisor in range(2, prime)):
        return None
    squares = {number**2 % prime for number in range(prime)}
    rows = [[1 if (j - i) % prime in squares else -1 for j in range(prime)] for i in range(prime)]
    return [[1] * size, *([-1, *row] for row in rows)]


def _fit(arms: Sequence[Arm], values: _Filled) -> tuple[list[float], list[float]]:
    """Return the parts' mean effects over the tasks, and the variance left on each task.

    Each task gets effects of its own, so a part that helps on only some tasks adds no noise.
    """
    import numpy as np

    signs = np.repeat(np.where(arms, 1.0, -1.0), len(values[0][0]), axis=0)
    runs, parts = signs.shape
    centred = np.reshape(values, (len(values), runs))
    centred = centred - centred.mean(axis=1, keepdims=True)
    halves = centred @ signs / runs
    variances = ((centred - halves @ signs.T) ** 2).sum(axis=1) / (runs - parts - 1)
    return (2 * halves.mean(axis=0)).round(12).tolist(), variances.tolist()


def _assumed_outlier(scores: list[float], sizes: list[float], variances: list[float]) -> float:
    """Return how far off an unseen run is assumed to lie, or 0 if the scores show their spread."""
    if set(scores) <= {0, 100}:
        return 100.0
    if max(variances) > NO_SPREAD:
        return 0.0
    widest = max(map(abs, sizes))
    return widest if widest > NO_SPREAD else 100.0


def _standard_error(variances: list[float], parts: int, runs: int, outlier: float) -> StandardError:
    """Return the error of each effect. No variance counts as less than one `outlier` makes it."""
    share = 1 / (len(variances) * runs / 2 + 2)
    floor = share * (1 - share) * outlier**2
    by_task = [(4 * max(variance, floor) / runs, runs - parts - 1) for variance in variances]
    return StandardError.of_sum(by_task, len(variances))
