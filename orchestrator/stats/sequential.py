"""Group sequential testing: a comparison is tested several times as its runs come in.

Each test is called a look. Every look uses a stricter level, so that the error rate stays at 5%.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from statistics import NormalDist
from typing import Literal

from orchestrator.stats.differences import FEW_RUNS
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.evidence import Evidence

__all__ = [
    "Question",
    "default_cap",
    "ends_comparison",
    "gain_that_matters",
    "level_per_look",
    "plan_looks",
]

Question = Literal["better", "no-worse"]

_GROWTH = 1.4
_GROWTH_FOR_A_QUESTION = 1.3
_TASKS_TO_LOOK_AFTER_ONE_RUN = 30
_GRID_POINTS = 200
_LEFT_OUT_RESPONSE = 0.25
"""How much a task that was left out gains, for each point that an informative task gains."""
_USUAL_CAP = 20
_RUNS_FOR_A_QUESTION = 200


def default_cap(tasks: int) -> int:
    """Return the most runs of each task for a question. Few tasks need many runs each."""
    return max(_USUAL_CAP, math.ceil(_RUNS_FOR_A_QUESTION / tasks))


def plan_looks(cap: int, tasks: int = 1, stored: int = 0, *, often: bool = False) -> list[int]:
    """Return the runs per task at each look, from the `stored` that both sides have up to `cap`."""
    growth = _GROWTH_FOR_A_QUESTION if often else _GROWTH
    fewest = 1 if often and tasks >= _TASKS_TO_LOOK_AFTER_ONE_RUN else 2
    looks, runs = [], max(fewest, math.ceil(FEW_RUNS / tasks), stored)
    while runs * math.sqrt(growth) < cap:
        looks.append(runs)
        runs = max(runs + 1, round(runs * growth))
    return [*looks, max(cap, stored)]


def gain_that_matters(min_difference: float, tasks: int, left_out: int) -> float:
    """Return the gain on the informative tasks that goes with `min_difference` on all of them."""
    return min_difference * (tasks + left_out) / (tasks + _LEFT_OUT_RESPONSE * left_out)


def level_per_look(looks: Sequence[int]) -> float:
    """Return Pocock's level: if each look tests at it, all of them together test at 5%."""
    return _pocock_level(tuple(looks)) if len(looks) > 1 else ALPHA


def ends_comparison(evidence: Evidence, size: float, question: Question | None = None) -> bool:
    """Return whether a look ends its comparison, by finding a difference or ruling one out.

    Args:
        size: The difference that matters.
        question: The one direction that is asked about. By default, both are.
    """
    verdict, points = evidence.verdict, evidence.found.points
    if question == "better":
        found = verdict == "better" and points >= size
        return found or verdict == "worse" or evidence.rules_out_gain(size)
    if question == "no-worse":
        found = verdict == "worse" and points <= -size
        return found or evidence.rules_out_loss(size)
    return verdict != "inconclusive" or evidence.is_within(size)


@cache
def _pocock_level(looks: tuple[int, ...]) -> float:
    """Find the level by bisection, between Bonferroni's and the uncorrected one."""
    low, high = ALPHA / len(looks), ALPHA
    for _ in range(16):
        level = (low + high) / 2
        low, high = (level, high) if _false_positive_rate(looks, level) < ALPHA else (low, level)
    return low


def _false_positive_rate(looks: Sequence[int], level: float) -> float:
    """Return the chance that identical workflows differ at some look, by integrating over z."""
    import numpy as np

    bound = NormalDist().inv_cdf(1 - level / 2)
    width = 2 * bound / _GRID_POINTS
    z = -bound + width * (np.arange(_GRID_POINTS) + 0.5)
    undecided = width * np.exp(-(z**2) / 2) / math.sqrt(math.tau)
    for before, after in pairwise(looks):
        new_share = 1 - before / after
        moves = z[:, None] - math.sqrt(1 - new_share) * z
        density = np.exp(-(moves**2) / (2 * new_share)) / math.sqrt(math.tau * new_share)
        undecided = width * (density * undecided).sum(axis=1)
    return 1 - float(undecided.sum())
