"""The permutation test, by counting instead of sampling, so that it needs no seed."""

from __future__ import annotations

import math
from collections.abc import Sequence

__all__ = ["Pairs", "permutation_p"]

Pairs = Sequence[tuple[Sequence[float], Sequence[float]]]
"""For each task, our values and theirs."""

_STEPS = 100
_MOST_WORK = 5e7


def permutation_p(pairs: Pairs) -> float | None:
    """Return twice the chance that runs dealt out at random, within each task, favour us as much.

    Values are rounded to a hundredth of the widest task's range. The rounding does not depend on
    the side, so the test stays exact. With very many runs counting takes too long, and a t-test
    needs no help: then the result is None.
    """
    import numpy as np

    # What a point on our side adds to the difference of the task's means.
    scaled = [np.array([*a, *b], float) * (1 / len(a) + 1 / len(b)) for a, b in pairs]
    step = max(float(np.ptp(values)) for values in scaled) / _STEPS or 1.0
    hands = []
    for values, (a, b) in zip(scaled, pairs, strict=True):
        # Only the smaller side is dealt. It is turned so that a high sum is the extreme one.
        turned = values if len(a) <= len(b) else -values
        steps = np.rint((turned - turned.min()) / step).astype(int)
        hands.append((steps, steps[: len(a)] if len(a) <= len(b) else steps[len(a) :]))
    unit = math.gcd(*(int(np.gcd.reduce(steps)) for steps, _ in hands)) or 1
    widths = [len(hand) * int(steps.max()) // unit + 1 for steps, hand in hands]
    if sum(len(steps) * len(hand) for steps, hand in hands) * sum(widths) > _MOST_WORK:
        return None
    chances = np.ones(1)
    for (steps, hand), width in zip(hands, widths, strict=True):
        ways = np.zeros((len(hand) + 1, width))  # By the number of runs dealt, and by their sum.
        ways[0, 0] = 1
        for value in (steps // unit).tolist():
            ways[1:, value:] += ways[:-1, : width - value].copy()
        chances = np.convolve(chances, ways[-1] / ways[-1].sum())
    observed = sum(int(hand.sum()) for _, hand in hands) // unit
    return min(1.0, 2 * float(chances[observed:].sum()))
