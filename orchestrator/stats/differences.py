"""Tests whether two workflows' values on the same tasks differ by more than chance.

Three tests must agree. Welch's allows for unequal spreads, but trusts a few runs that happen to
hold no crash. Student's pooled test has the opposite strength. A permutation test holds for any
shape of scores. With equal numbers of runs, the first two are one test.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from orchestrator.stats.estimates import (
    ALPHA,
    NO_SPREAD,
    POWER,
    Groups,
    StandardError,
    is_pass_fail,
    variance,
)
from orchestrator.stats.permutation import Pairs, permutation_p

__all__ = ["FEW_RUNS", "Difference", "Verdict", "difference", "runs_needed"]

Verdict = Literal["better", "worse", "inconclusive"]

FEW_RUNS = 5
"""With fewer runs on each side, a permutation test can hardly decide anything."""


class Difference(NamedTuple):
    """The candidate's mean minus the reference's, with its uncertainty."""

    points: float
    interval: tuple[float, float] | None = None
    """The interval excludes 0 exactly when there is a verdict."""
    p_value: float | None = None
    """The corrected p-value. None when there are too few runs for a test."""

    @property
    def verdict(self) -> Verdict:
        if self.p_value is None or self.p_value >= ALPHA:
            return "inconclusive"
        return "better" if self.points > 0 else "worse"

    def lies_within(self, size: float) -> bool:
        """Return whether the interval lies within this size of 0.

        That alone rules nothing out, since the interval cannot allow for a crash that is not seen
        yet. `Evidence.is_within` does.
        """
        return self.interval is not None and max(map(abs, self.interval)) < size


def difference(
    candidate: Groups, reference: Groups, correction: float = 1, *, scores: bool = True
) -> Difference:
    """Test whether two workflows differ on the same tasks, given in the same order.

    Args:
        correction: The factor on the p-value, for the number of comparisons and of looks. The
            interval widens to match.
        scores: Whether the values lie in 0..100. Other values get no interval if they do not vary.
    """
    pairs = list(zip(candidate, reference, strict=True))
    points = fmean(_task_differences(pairs))
    if len(pairs) == 1 and _has_single_run(pairs):
        return Difference(points)
    outlier = _assumed_outlier(pairs) if scores else 0.0
    errors = _standard_errors(pairs, outlier)
    if errors[0].value <= NO_SPREAD:
        return Difference(points)
    p_value = min(1.0, _largest_p_value(pairs, points, errors, outlier) * correction)
    margin = max(error.margin(ALPHA / correction) for error in errors)
    low, high = points - margin, points + margin
    if p_value >= ALPHA:  # The permutation test can deny a verdict that the t-tests would give.
        low, high = min(low, 0.0), max(high, 0.0)
    if scores:
        low, high = max(low, -100), min(high, 100)
    return Difference(points, (low, high), p_value)


def runs_needed(candidate: Groups, reference: Groups, size: float, correction: float = 1) -> int:
    """Estimate the runs of each task and side that find a difference of `size` with 80% power."""
    pairs, groups = list(zip(candidate, reference, strict=True)), [*candidate, *reference]
    minimum = max(math.ceil(FEW_RUNS / len(pairs)), min(map(len, groups)) + 1)
    if len(pairs) == 1 and _has_single_run(pairs):
        return minimum
    z = NormalDist().inv_cdf(1 - ALPHA / correction / 2)
    # Once every task has repeats, only the variance within the tasks counts.
    if within_tasks := [variance(group) for group in groups if len(group) > 1]:
        noise = 2 * fmean(within_tasks)
    else:
        noise = variance(_task_differences(pairs))
    if noise > NO_SPREAD:
        total = noise * ((z + NormalDist().inv_cdf(POWER)) / size) ** 2 + z**2 / 4
    elif max(map(abs, _task_differences(pairs))) <= NO_SPREAD:
        total = z * math.sqrt(2) * 100 / size  # Enough that one outlier a side would not matter.
    else:
        total = 0
    return max(minimum, math.ceil(total / len(pairs)))


def _task_differences(pairs: Pairs) -> list[float]:
    return [fmean(a) - fmean(b) for a, b in pairs]


def _has_single_run(pairs: Pairs) -> bool:
    """Return whether a side has only one run of some task, so that its variance is unknown."""
    return any(len(group) < 2 for pair in pairs for group in pair)


def _largest_p_value(
    pairs: Pairs, points: float, errors: Sequence[StandardError], outlier: float
) -> float:
    """Return the largest p-value of the t-tests and, where it matters, the permutation test."""
    p_value = max(error.p_value(points) for error in errors)
    if p_value >= ALPHA:
        return p_value
    higher_first = pairs if points > 0 else [(b, a) for a, b in pairs]
    # For sides that do not overlap, the permutation test gives its smallest p-value however far
    # apart they are. So it is skipped, unless the t-tests had to assume a variance.
    if not outlier and _no_overlap(higher_first):
        return p_value
    return max(p_value, permutation_p(higher_first) or 0)


def _no_overlap(pairs: Pairs) -> bool:
    """Return whether the first side wins every run of every task, with 3 or more runs a side."""
    enough_runs = all(sum(map(len, side)) > 2 for side in zip(*pairs, strict=True))
    return enough_runs and all(min(a) > max(b) for a, b in pairs)


def _assumed_outlier(pairs: Pairs) -> float:
    """Return how far off an unseen run is assumed to lie, or 0 if the scores show their spread."""
    if is_pass_fail([group for pair in pairs for group in pair]):
        return 100.0
    if _standard_errors(pairs, 0)[0].value > NO_SPREAD:
        return 0.0
    widest = max(map(abs, _task_differences(pairs)))
    return widest if widest > 1e-6 else 100.0


def _standard_errors(pairs: Pairs, outlier: float) -> list[StandardError]:
    """Return Welch's and Student's standard errors, or the paired test's if a task has one run.

    No variance is taken to be less than one run at the distance `outlier` would make it.
    """
    tasks = len(pairs)
    if _has_single_run(pairs):
        between_tasks = max(variance(_task_differences(pairs)), 2 * outlier**2 / (tasks + 2))
        return [StandardError(math.sqrt(between_tasks / tasks), tasks - 1)]

    def floored_variance(group: Sequence[float]) -> float:
        share = 1 / (tasks * len(group) + 2)  # Agresti and Caffo's added run, shared by the tasks.
        return max(variance(group), share * (1 - share) * outlier**2)

    welch, student = [], []
    for a, b in pairs:
        sides = [(floored_variance(group), len(group)) for group in (a, b)]
        welch += [(var / n, n - 1) for var, n in sides]
        df = len(a) + len(b) - 2
        pooled = sum(var * (n - 1) for var, n in sides) / df
        student.append((pooled * (1 / len(a) + 1 / len(b)), df))
    return [StandardError.of_sum(welch, tasks), StandardError.of_sum(student, tasks)]
