"""Bounds the difference of two mean scores, whatever the shape of the scores.

A t interval cannot rule out a loss, because a crash that has not shown up yet leaves no trace in
the variance. Gaffke's bound can. It adds an unseen run with the worst possible score, weights the
runs at random many times, and takes a low quantile of the weighted means.

The weights are seeded, never negative, and belong to the ranks of the scores. So the bound is the
same in any order of runs, and it never rises when a score of the candidate falls.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING

from orchestrator.stats.estimates import POWER, Groups, variance

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Draws = NDArray[np.floating]

__all__ = ["lowest_difference", "runs_to_rule_out"]

_DRAWS = 8192
_MOST_RUNS = 100_000


def lowest_difference(candidate: Groups, reference: Groups, alpha: float) -> float:
    """Return a bound that the true difference lies below with a chance of at most `alpha`."""
    import numpy as np

    rank = math.floor(alpha * _DRAWS) - 1
    if rank < 0:
        return -100.0
    if len(candidate) == 1:
        draws = _draws_on_one_task(candidate[0], reference[0])
    else:
        draws = _draws_on_a_suite(candidate, reference)
    return float(np.partition(draws, rank)[rank])


def runs_to_rule_out(
    candidate: Groups, reference: Groups, margin: float, alpha: float, missing: int = 0
) -> int | None:
    """Estimate the runs of each task and side that bring the bound within `margin` of the truth.

    Returns None if no number of runs would.

    Args:
        missing: The runs without a score, each of which costs as much as a crash.
    """
    groups = [*candidate, *reference]
    within_tasks = [variance(group) for group in groups if len(group) > 1]
    noise = 2 * fmean(within_tasks) if within_tasks else 0.0
    z, z_power = NormalDist().inv_cdf(1 - alpha), NormalDist().inv_cdf(POWER)

    def width(runs: int) -> float:
        # The draws are about normal, minus the unseen run's share, which is about exponential.
        error, one_run = math.sqrt(noise / runs), 100 / runs
        tail = math.hypot(z * error, (-math.log(alpha) - 1) * one_run)
        return (1 + missing) * one_run + tail + z_power * error

    tasks = len(candidate)
    sizes = range(min(map(len, groups)) + 1, _MOST_RUNS // tasks)
    position = bisect_left(sizes, True, key=lambda size: width(size * tasks) < margin)
    return sizes[position] if position < len(sizes) else None


def _draws_on_one_task(candidate: Sequence[float], reference: Sequence[float]) -> Draws:
    """Draw the difference, with an unseen 0 for the candidate and 100 for the reference."""
    ours = _weighted_means(candidate, 1.0, stream=0)
    theirs = _weighted_means(reference, 1.0, stream=1)
    ours = ours - _unseen_share(len(candidate), stream=0) * ours
    theirs = theirs + _unseen_share(len(reference), stream=1) * (100 - theirs)
    return ours - theirs


def _draws_on_a_suite(candidate: Groups, reference: Groups) -> Draws:
    """Draw the mean of the tasks' differences, with one unseen pair of runs that loses 100 points.

    Runs are weighted within their task, so that the gap between easy and hard tasks is no noise.
    """
    import numpy as np

    def means(values: Sequence[float], stream: int) -> Draws:
        # Flat weights spread the mean of n values too little, by (n - 1) / (n + 1) in variance.
        # That would add up over many tasks with few runs. This concentration makes it exact.
        return _weighted_means(values, max(1 - 2 / len(values), 0.01), stream)

    pairs = list(zip(candidate, reference, strict=True))
    total = np.zeros(_DRAWS)
    run_once = []
    for number, (ours, theirs) in enumerate(pairs, 1):
        if min(len(ours), len(theirs)) == 1:
            run_once.append(fmean(ours) - fmean(theirs))
        else:
            total += means(ours, 2 * number) - means(theirs, 2 * number + 1)
    if run_once:  # A single run shows no spread, so these tasks are weighted against each other.
        total += len(run_once) * means(run_once, 0)
    seen = total / len(pairs)
    unseen = _unseen_share_of_suite([min(map(len, pair)) for pair in pairs])
    return seen - unseen * (seen + 100)


def _unseen_share_of_suite(sizes: Sequence[int]) -> Draws:
    """Draw the unseen runs' share of a suite. They may all hide in the tasks with fewest runs."""
    import numpy as np

    sizes = sorted(sizes)
    # For each size: how many tasks have at most that many runs, and how many runs those have.
    smallest = dict(zip(sizes, enumerate(accumulate(sizes), 1), strict=True))
    shares = [tasks / len(sizes) * _unseen_share(runs, 0) for tasks, runs in smallest.values()]
    largest: Draws = np.max(shares, axis=0)
    return largest


def _unseen_share(runs: int, stream: int) -> Draws:
    """Draw the weight of one unseen run beside this many seen ones, which is Beta(1, runs)."""
    share: Draws = 1 - _even_chances(stream) ** (1 / runs)
    return share


@cache
def _even_chances(stream: int) -> Draws:
    """Return evenly spaced chances in random order. Unlike random ones, they miss no quantile."""
    import numpy as np

    return (np.random.default_rng(stream).permutation(_DRAWS) + 0.5) / _DRAWS


def _weighted_means(values: Sequence[float], concentration: float, stream: int) -> Draws:
    """Draw means of the values under Dirichlet weights. Different streams are independent."""
    import numpy as np

    lowest = min(values)
    if lowest == max(values):
        return np.full(_DRAWS, float(lowest))
    above_lowest = np.sort(np.array(values, np.float32)) - np.float32(lowest)
    means = _weights(len(values), concentration) @ above_lowest
    # Making weights is the slow part, so all streams share them, each from another row on.
    draws: Draws = lowest + np.roll(means, stream).astype(float)
    return draws


@lru_cache(maxsize=32)
def _weights(count: int, concentration: float) -> Draws:
    import numpy as np

    random = np.random.default_rng([count, _DRAWS])
    weights = np.empty((_DRAWS, count), np.float32)
    for part in np.array_split(weights, 1 + count // 100):  # Bounds the memory.
        part[:] = random.dirichlet(np.full(count, concentration), len(part))
    return weights
