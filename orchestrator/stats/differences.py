"""The difference between two workflows on the same tasks, and whether it is real.

Three tests must agree. Welch's allows for unequal spreads, but trusts a few runs that happen to
hold no crash. Student's pooled test has the opposite strength. A permutation test holds for any
shape of scores. With equal numbers of runs, the first two are one test.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from orchestrator.stats.estimates import ALPHA, NO_SPREAD, Groups, Spread, is_pass_fail, variance
from orchestrator.stats.permutation import Pairs, permutation_p

__all__ = ["FEW_RUNS", "Difference", "Verdict", "difference", "runs_needed"]

Verdict = Literal["better", "worse", "inconclusive"]

FEW_RUNS = 5
"""With fewer runs a side, a permutation test can hardly decide anything."""
_POWER = 0.8


class Difference(NamedTuple):
    points: float
    interval: tuple[float, float] | None = None
    """It leaves out 0 exactly when there is a verdict."""
    p_value: float | None = None
    """Corrected. None when there are too few runs for a test."""

    @property
    def verdict(self) -> Verdict:
        if self.p_value is None or self.p_value >= ALPHA:
            return "inconclusive"
        return "better" if self.points > 0 else "worse"

    def rules_out(self, size: float) -> bool:
        """Return whether a difference of this size, either way, lies outside the interval."""
        return self.interval is not None and max(map(abs, self.interval)) < size


def difference(
    ours: Groups, theirs: Groups, correction: float = 1, *, scores: bool = True
) -> Difference:
    """Test whether two workflows differ on the same tasks, given in the same order.

    Args:
        correction: What p is multiplied by, for the number of comparisons and of looks. The
            interval widens to match.
        scores: Whether the values lie in 0..100. Others get no interval if they do not vary.
    """
    pairs = list(zip(ours, theirs, strict=True))
    points = fmean(fmean(a) - fmean(b) for a, b in pairs)
    if len(pairs) == 1 and _paired(pairs):
        return Difference(points)
    jump = _jump(pairs) if scores else 0.0
    spreads = _spreads(pairs, jump)
    if spreads[0].error <= NO_SPREAD:
        return Difference(points)
    p_value = max(spread.p_value(points) for spread in spreads)
    leading = pairs if points > 0 else [(b, a) for a, b in pairs]
    # Sides that do not overlap get the permutation test's least p, however far apart they are.
    if p_value < ALPHA and (jump or not _apart(leading)):
        p_value = max(p_value, permutation_p(leading) or 0)
    p_value = min(1.0, p_value * correction)
    margin = max(spread.margin(ALPHA / correction) for spread in spreads)
    low, high = points - margin, points + margin
    if p_value >= ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    return Difference(points, (max(low, -100), min(high, 100)) if scores else (low, high), p_value)


def runs_needed(ours: Groups, theirs: Groups, size: float, correction: float = 1) -> int:
    """Return about how many runs of each task, a side, find a difference of `size` 4 times in 5."""
    pairs = list(zip(ours, theirs, strict=True))
    least = max(math.ceil(FEW_RUNS / len(pairs)), min(map(len, [*ours, *theirs])) + 1)
    if len(pairs) == 1 and _paired(pairs):
        return least
    bound = NormalDist().inv_cdf(1 - ALPHA / correction / 2)
    # With more runs the tasks are no longer paired, and only the spread within them counts.
    if repeated := [variance(side) for side in [*ours, *theirs] if len(side) > 1]:
        noise = 2 * fmean(repeated)
    else:
        noise = variance([fmean(a) - fmean(b) for a, b in pairs])
    if noise > NO_SPREAD:
        total = noise * ((bound + NormalDist().inv_cdf(_POWER)) / size) ** 2 + bound**2 / 4
    elif all(abs(fmean(a) - fmean(b)) <= NO_SPREAD for a, b in pairs):
        total = bound * math.sqrt(2) * 100 / size  # Until one odd run a side would not matter.
    else:
        total = 0
    return max(least, math.ceil(total / len(pairs)))


def _paired(pairs: Pairs) -> bool:
    return any(len(side) < 2 for pair in pairs for side in pair)


def _apart(pairs: Pairs) -> bool:
    enough = all(sum(map(len, side)) > 2 for side in zip(*pairs, strict=True))
    return enough and all(min(a) > max(b) for a, b in pairs)


def _jump(pairs: Pairs) -> float:
    """Return how far an odd run would lie, if the scores are too alike to show their spread."""
    if is_pass_fail([side for pair in pairs for side in pair]):
        return 100.0
    if _spreads(pairs, 0)[0].error > NO_SPREAD:
        return 0.0
    widest = max(abs(fmean(a) - fmean(b)) for a, b in pairs)
    return widest if widest > 1e-6 else 100.0


def _spreads(pairs: Pairs, jump: float) -> list[Spread]:
    """Return each t-test's standard error. No variance is less than one odd run would make it."""
    tasks = len(pairs)
    if _paired(pairs):
        gaps = max(variance([fmean(a) - fmean(b) for a, b in pairs]), 2 * jump**2 / (tasks + 2))
        return [Spread(math.sqrt(gaps / tasks), tasks - 1)]

    def floored(side: Sequence[float]) -> float:
        odd = 1 / (tasks * len(side) + 2)  # Agresti and Caffo's added run, shared by the tasks.
        return max(variance(side), odd * (1 - odd) * jump**2)

    separate, pooled = [], []
    for a, b in pairs:
        sides = [(floored(side), len(side)) for side in (a, b)]
        separate += [(each / n, n - 1) for each, n in sides]
        freedom = len(a) + len(b) - 2
        common = sum(each * (n - 1) for each, n in sides) / freedom
        pooled.append((common * (1 / len(a) + 1 / len(b)), freedom))
    return [Spread.of_sum(separate, tasks), Spread.of_sum(pooled, tasks)]
