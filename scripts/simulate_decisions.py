"""Simulates whole comparisons on a realistic mix of tasks, for `simulate.py`."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from orchestrator.stats.estimates import ALPHA, Groups
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.stats.health import health, is_worth_running
from orchestrator.stats.ratios import ratio
from orchestrator.stats.sequential import (
    default_cap,
    ends_comparison,
    gain_that_matters,
    level_per_look,
    plan_looks,
)

__all__ = [
    "COSTS",
    "MIN_DIFFERENCE",
    "Outcome",
    "ask_twice",
    "false_cheaper",
    "false_similar_tasks",
]

MIN_DIFFERENCE = 5
TASKS = 40
MIX = [0.01, 0.01, 0.01, 0.12, 0.23, 0.36, 0.52, 0.64, 0.75, 0.81]
MIX += [0.86, 0.90, 0.93, 0.94, 0.96, 0.97, 0.98, 0.98, 0.99, 1.0]
"""The chances of passing that tasks are drawn from, fitted to public SWE-bench Verified results."""


class Outcome(NamedTuple):
    evidence: Evidence
    """The evidence at the look that ended the comparison."""
    runs: int
    gain_ruled_out: bool


def improved(chances: Sequence[float], gain: float) -> list[float]:
    """Add one constant to every task's log-odds, such that the mean rises by `gain` points."""

    def shifted(shift: float) -> list[float]:
        return [p / (p + (1 - p) * math.exp(-shift)) for p in chances]

    low, high = -10.0, 10.0
    for _ in range(30):
        middle = (low + high) / 2
        too_small = 100 * (fmean(shifted(middle)) - fmean(chances)) < gain
        low, high = (middle, high) if too_small else (low, middle)
    return shifted(low)


def looks_at(tasks: int, left_out: int = 0) -> tuple[list[int], float]:
    """Return the looks of a question with the default cap, and their correction."""
    looks = plan_looks(default_cap(tasks + left_out), tasks, often=True)
    return looks, ALPHA / level_per_look(looks)


def ask(
    source: random.Random,
    chances: tuple[Sequence[float], Sequence[float]],
    left_out: int = 0,
) -> Outcome:
    """Run two workflows, given by their chances on each task, as `--question better` does."""
    tasks = len(chances[0])
    looks, correction = looks_at(tasks, left_out)
    gain = gain_that_matters(MIN_DIFFERENCE, tasks, left_out)
    scores = [
        [[100.0 * (source.random() < p) for _ in range(looks[-1])] for p in side]
        for side in chances
    ]
    for runs in looks:
        ours, theirs = (Side([group[:runs] for group in side]) for side in scores)
        evidence = Evidence(ours, theirs, correction, "better")
        if ends_comparison(evidence, gain, "better"):
            break
    return Outcome(evidence, 2 * tasks * runs, evidence.rules_out_gain(gain))


def ask_twice(gain: float, trials: int) -> Iterator[tuple[Outcome, Outcome]]:
    """Yield a comparison on all tasks, and a second on those that its runs found informative."""
    source = random.Random(f"question {gain}")
    for _ in range(trials):
        reference = source.choices(MIX, k=TASKS)
        candidate = improved(reference, gain)
        first = ask(source, (candidate, reference))
        by_task = zip(first.evidence.candidate.scores, first.evidence.reference.scores, strict=True)
        kept = [
            n for n, both in enumerate(by_task) if is_worth_running(health(both, MIN_DIFFERENCE))
        ]
        kept = kept or list(range(TASKS))  # With no task left, the user runs them all.
        chances = [candidate[n] for n in kept], [reference[n] for n in kept]
        yield first, ask(source, chances, left_out=TASKS - len(kept))


def false_similar_tasks(tasks: int, runs: int | None, trials: int) -> tuple[float, float]:
    """Return how often each statement names a winner, if workflows are equal over all tasks.

    On each task they differ, with a standard deviation of about 37 points. With `runs` of None,
    the second statement is read at every look of a question.
    """
    source = random.Random(f"similar {tasks} {runs}")
    looks, correction = ([runs], 1.0) if runs else looks_at(tasks)
    these = similar = 0
    for _ in range(trials):
        usual = [source.choice(MIX) for _ in range(tasks)]
        scores = [
            [[100.0 * (source.random() < p) for _ in range(looks[-1])] for p in chances]
            for chances in (usual, [source.choice([p, source.choice(MIX)]) for p in usual])
        ]
        seen = [
            Evidence(*(Side([group[:n] for group in side]) for side in scores), correction)
            for n in looks
        ]
        these += any(each.verdict != "inconclusive" for each in seen)
        similar += any(each.on_similar_tasks.verdict != "inconclusive" for each in seen)
    return these / trials, similar / trials


Cost = Callable[[random.Random], float]


def lognormal(sigma: float) -> Cost:
    return lambda r: r.lognormvariate(-(sigma**2) / 2, sigma)


COSTS: dict[str, tuple[Cost, Cost]] = {
    "Both log-normal, sigma 0.5": (lognormal(0.5), lognormal(0.5)),
    "Both log-normal, sigma 1": (lognormal(1), lognormal(1)),
    "Sigma 1 against sigma 0.5": (lognormal(1), lognormal(0.5)),
    "One run in 20 costs ten times as much, against none": (
        lambda r: lognormal(0.5)(r) * (10 if r.random() < 0.05 else 1) / 1.45,
        lognormal(0.5),
    ),
}
"""A candidate's costs and its reference's, as factors on the task's cost. All have a mean of 1."""


def false_cheaper(costs: tuple[Cost, Cost], tasks: int, runs: int | None, trials: int) -> float:
    """Return how often the candidate is called cheaper: at any look, if `runs` is None."""
    source = random.Random(f"cost {tasks} {runs}")
    looks, correction = ([runs], 1.0) if runs else looks_at(tasks)

    def is_cheaper(sides: list[Groups], runs: int) -> bool:
        ours, theirs = ([group[:runs] for group in side] for side in sides)
        return ratio(ours, theirs, correction).verdict == "cheaper"

    def trial() -> bool:
        usual = [source.lognormvariate(math.log(0.46), 0.9) for _ in range(tasks)]
        sides = [[[u * cost(source) for _ in range(looks[-1])] for u in usual] for cost in costs]
        return any(is_cheaper(sides, runs) for runs in looks)

    return fmean(trial() for _ in range(trials))
