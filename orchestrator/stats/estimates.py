"""Estimates the mean of scores from 0 to 100, with its 95% interval.

Scores come grouped by task and are never pooled: each task weighs the same, and the gap between
easy and hard tasks does not count as noise. scipy and numpy load slowly, so this package imports
them where it uses them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

__all__ = [
    "ALPHA",
    "NO_SPREAD",
    "POWER",
    "Groups",
    "StandardError",
    "Summary",
    "bootstrap",
    "is_pass_fail",
    "mean_difference",
    "mean_of_all",
    "summarise",
    "variance",
]

ALPHA = 0.05
POWER = 0.8
"""The chance that the advised number of runs is enough."""
NO_SPREAD = 1e-9
"""A spread up to this size is a rounding error, and counts as none."""
_RESAMPLES = 10_000

Groups = Sequence[Sequence[float]]
"""The values of each task."""


class Summary(NamedTuple):
    mean: float | None
    std: float | None
    ci_95: tuple[float, float] | None
    n: int


class StandardError(NamedTuple):
    """A standard error with its degrees of freedom (`df`), as a t-test needs them."""

    value: float
    df: float

    @classmethod
    def of_sum(cls, parts: Sequence[tuple[float, int]], divisor: int = 1) -> StandardError:
        """Add independent parts, each a variance and its df, by Satterthwaite's rule."""
        total = math.fsum(part for part, _ in parts)
        denominator = math.fsum(part**2 / df for part, df in parts)
        return cls(math.sqrt(total) / divisor, total**2 / denominator if denominator else 0.0)

    def margin(self, alpha: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.df, 1 - alpha / 2)) * self.value

    def p_value(self, difference: float) -> float:
        from scipy.special import stdtr

        return float(2 * stdtr(self.df, -abs(difference) / self.value))


def summarise(groups: Groups) -> Summary:
    """Return the mean of the tasks' means, with its 95% interval."""
    scores = [score for group in groups for score in group]
    if len(scores) < 2:
        return Summary(scores[0] if scores else None, None, None, len(scores))
    means = [fmean(group) for group in groups]
    mean = fmean(means)
    # If a task has a single run, only the spread between the tasks' means can be measured.
    samples = groups if min(map(len, groups)) > 1 else [means]
    error = StandardError.of_sum(
        [(variance(s) / len(s), len(s) - 1) for s in samples], len(samples)
    )
    effective_runs = len(groups) ** 2 / math.fsum(1 / len(group) for group in groups)
    if is_pass_fail(groups) and 0 < mean < 100:
        low, high = _clopper_pearson(mean / 100 * effective_runs, effective_runs)
    elif error.value > NO_SPREAD:
        low, high = mean - error.margin(ALPHA), mean + error.margin(ALPHA)
    else:
        # Equal scores do not prove that there is no spread. This share of runs could have scored
        # anything and still have been missed (Clopper and Pearson's bound).
        unseen = 1 - (ALPHA / 2) ** (1 / effective_runs)
        low, high = mean * (1 - unseen), mean + (100 - mean) * unseen
    interval = (max(0.0, low), min(100.0, high))
    return Summary(mean, math.sqrt(variance(scores)), interval, len(scores))


def bootstrap(groups: Groups) -> Summary:
    """Return `summarise` with the seeded percentile bootstrap's interval, which is too narrow.

    Where resampling can give only one mean, the interval stays that of `summarise`.
    """
    import numpy as np

    summary = summarise(groups)
    if summary.ci_95 is None:
        return summary
    samples = groups if min(map(len, groups)) > 1 else [[fmean(group) for group in groups]]
    random = np.random.default_rng(0)
    means = np.zeros(_RESAMPLES)
    for sample in sorted(map(sorted, samples)):
        for part in np.array_split(means, 1 + len(sample) // 100):  # Bounds the memory.
            part += random.choice(sample, (len(part), len(sample))).mean(axis=1) / len(samples)
    low, high = map(float, np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2]).clip(0, 100))
    return summary._replace(ci_95=(low, high)) if high - low > NO_SPREAD else summary


def mean_difference(candidate: Groups, reference: Groups) -> float:
    """Return the mean of the tasks' differences."""
    return fmean(fmean(a) - fmean(b) for a, b in zip(candidate, reference, strict=True))


def mean_of_all(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if any value is unknown, since a partial mean would mislead."""
    everything = list(values)
    known = [value for value in everything if value is not None]
    return fmean(known) if known and len(known) == len(everything) else None


def variance(values: Sequence[float]) -> float:
    """Return the sample variance. The standard library's is exact, and many times slower."""
    return math.dist(values, [fmean(values)] * len(values)) ** 2 / (len(values) - 1)


def is_pass_fail(groups: Groups) -> bool:
    return all(score in (0, 100) for group in groups for score in group)


def _clopper_pearson(passes: float, runs: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    low = betaincinv(passes, runs - passes + 1, ALPHA / 2)
    high = betaincinv(passes + 1, runs - passes, 1 - ALPHA / 2)
    return 100 * float(low), 100 * float(high)
