"""Looking at a comparison several times as its runs come in, at the same error rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from statistics import NormalDist

from orchestrator.stats.differences import FEW_RUNS, Difference
from orchestrator.stats.estimates import ALPHA

__all__ = ["level_per_look", "plan_looks", "settles"]

_GROWTH = 1.4
_GRID = 200


def plan_looks(cap: int, tasks: int = 1, stored: int = 0) -> list[int]:
    """Return the numbers of runs of each task at which to look. Both sides have `stored`."""
    looks, runs = [], max(2, math.ceil(FEW_RUNS / tasks), stored)
    while runs * math.sqrt(_GROWTH) < cap:
        looks.append(runs)
        runs = max(runs + 1, round(runs * _GROWTH))
    return [*looks, max(cap, stored)]


def level_per_look(looks: Sequence[int]) -> float:
    """Return Pocock's level: if each look tests at it, all of them together test at 5%."""
    return _pocock(tuple(looks)) if len(looks) > 1 else ALPHA


def settles(found: Difference, min_difference: float) -> bool:
    """Return whether a look ends its comparison."""
    return found.verdict != "inconclusive" or found.rules_out(min_difference)


@cache
def _pocock(looks: tuple[int, ...]) -> float:
    low, high = ALPHA / len(looks), ALPHA
    for _ in range(16):
        level = (low + high) / 2
        low, high = (level, high) if _chance_of_crossing(looks, level) < ALPHA else (low, level)
    return low


def _chance_of_crossing(looks: Sequence[int], level: float) -> float:
    """Follow the z statistic of identical workflows from look to look, on a grid."""
    import numpy as np

    bound = NormalDist().inv_cdf(1 - level / 2)
    width = 2 * bound / _GRID
    z = -bound + width * (np.arange(_GRID) + 0.5)
    inside = width * np.exp(-(z**2) / 2) / math.sqrt(math.tau)
    for before, after in pairwise(looks):
        fresh = 1 - before / after
        moves = z[:, None] - math.sqrt(1 - fresh) * z
        density = np.exp(-(moves**2) / (2 * fresh)) / math.sqrt(math.tau * fresh)
        inside = width * (density * inside).sum(axis=1)
    return 1 - float(inside.sum())
