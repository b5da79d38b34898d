"""An exact permutation test. It counts permutations instead of sampling, so it needs no seed."""

from __future__ import annotations

import math
from collections.abc import Sequence

__all__ = ["Pairs", "permutation_p"]

Pairs = Sequence[tuple[Sequence[float], Sequence[float]]]
"""For each task, the values of the first side and of the second."""

_LEVELS = 100
_MAX_OPERATIONS = 5e7


def permutation_p(pairs: Pairs) -> float | None:
    """Return twice the chance that shuffling runs within each task favours the first side as much.

    Values are rounded to a hundredth of the widest task's range. The rounding does not depend on
    the side, so the test stays exact. With very many runs counting takes too long, and a t-test
    needs no help: then the result is None.
    """
    import numpy as np

    tasks = _as_integers(pairs)
    widths = [len(drawn) * max(values) + 1 for values, drawn in tasks]
    if sum(len(values) * len(drawn) for values, drawn in tasks) * sum(widths) > _MAX_OPERATIONS:
        return None
    distribution = np.ones(1)  # The chance of each total of the drawn values, over all tasks.
    for (values, drawn), width in zip(tasks, widths, strict=True):
        subsets = np.zeros((len(drawn) + 1, width))  # Counted by their size and by their sum.
        subsets[0, 0] = 1
        for value in values:
            subsets[1:, value:] += subsets[:-1, : width - value].copy()
        distribution = np.convolve(distribution, subsets[-1] / subsets[-1].sum())
    observed = sum(sum(drawn) for _, drawn in tasks)
    return min(1.0, 2 * float(distribution[observed:].sum()))


def _as_integers(pairs: Pairs) -> list[tuple[list[int], list[int]]]:
    """Return, for each task, all its values as small integers, and those of its smaller side.

    Drawing only the smaller side is less work. If that is the second side, the values are negated,
    so that a high sum always favours the first.
    """
    import numpy as np

    # Each value is weighted by its effect on the difference of its task's means.
    weighted = [np.array([*a, *b], float) * (1 / len(a) + 1 / len(b)) for a, b in pairs]
    step = max(float(np.ptp(values)) for values in weighted) / _LEVELS or 1.0
    tasks = []
    for values, (a, b) in zip(weighted, pairs, strict=True):
        first_is_smaller = len(a) <= len(b)
        oriented = values if first_is_smaller else -values
        levels = np.rint((oriented - oriented.min()) / step).astype(int)
        tasks.append((levels, levels[: len(a)] if first_is_smaller else levels[len(a) :]))
    unit = math.gcd(*(int(np.gcd.reduce(levels)) for levels, _ in tasks)) or 1
    return [((levels // unit).tolist(), (drawn // unit).tolist()) for levels, drawn in tasks]
