"""Simulates the experiments of `bench ablate`, for `simulate.py`."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from orchestrator.stats.differences import difference
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.stats.factorial import (
    Arm,
    Effect,
    cost_effects,
    is_worth_keeping,
    plan_arms,
    score_effects,
)
from orchestrator.stats.sequential import ends_comparison
from scripts.simulate_decisions import MIN_DIFFERENCE, looks_at

__all__ = [
    "INTERPLAY",
    "SIZES",
    "Interplay",
    "Size",
    "false_cost_findings",
    "false_findings",
    "finds_a_gain",
    "interplay",
]

PARTS = 7

Draw = Callable[[random.Random], float]


class Size(NamedTuple):
    parts: int
    repeats: int
    tasks: int = 1
    needs_the_first: bool = False
    """Whether a run without the first part scores 0. The other parts never matter."""


SIZES = {
    "1 part, 16 runs": Size(1, 8),
    "3 parts, 16 runs": Size(3, 2),
    "7 parts, 16 runs": Size(7, 1),
    "7 parts, 64 runs": Size(7, 4),
    "7 parts, 12 tasks, 16 runs each": Size(7, 1, 12),
    "20 parts, 40 runs": Size(20, 1),
    "6 parts beside one that is needed, 32 runs": Size(7, 2, needs_the_first=True),
}


class Truth(NamedTuple):
    works: Callable[[Arm], bool]
    """Whether a workflow with these parts passes 9 runs in 10. If not, it passes 1 in 10."""
    matter: int
    """How many parts matter. They are the first ones."""


INTERPLAY = {
    "One part is needed": Truth(lambda has: has[0], 1),
    "Two work only together": Truth(lambda has: has[0] and has[1], 2),
    "Two stand in for each other": Truth(lambda has: has[0] or has[1], 2),
    "Three work only together": Truth(lambda has: all(has[:3]), 3),
}


class Interplay(NamedTuple):
    """How often each thing happened."""

    all_named: float
    useless_named: float
    lean_works: float
    broken_confirmed: float
    lean_works_one_at_a_time: float


def _values(arms: Sequence[Arm], repeats: int, value: Callable[[Arm], float]) -> list[list[float]]:
    return [[value(arm) for _ in range(repeats)] for arm in arms]


def false_findings(draw: Draw, size: Size, trials: int) -> float:
    """Return how often an experiment gives any of its useless parts a verdict on the score."""
    source, arms = random.Random(f"ablation {size}"), plan_arms(size.parts)

    def score(arm: Arm) -> float:
        return 0 if size.needs_the_first and not arm[0] else draw(source)

    def trial() -> bool:
        found = score_effects(arms, [_values(arms, size.repeats, score) for _ in range(size.tasks)])
        return any(effect.sign for effect in found[size.needs_the_first :])

    return fmean(trial() for _ in range(trials))


def false_cost_findings(size: Size, trials: int) -> float:
    """Return the same for the verdicts on cost, when costs are log-normal with a sigma of 1."""
    source, arms = random.Random(f"ablation costs {size}"), plan_arms(size.parts)

    def cost(arm: Arm) -> float:
        return source.lognormvariate(0, 1) / (5 if size.needs_the_first and not arm[0] else 1)

    def trial() -> bool:
        found = cost_effects(arms, [_values(arms, size.repeats, cost) for _ in range(size.tasks)])
        return any(effect.sign for effect in found[size.needs_the_first :])

    return fmean(trial() for _ in range(trials))


def finds_a_gain(runs: int, trials: int) -> tuple[float, float]:
    """Return how often each method finds the one part of seven that adds 8 points, in these runs.

    The first figure is the experiment's, and the second that of leaving out one part at a time.
    """
    source, arms = random.Random(f"ablation gain {runs}"), plan_arms(PARTS)

    def score(arm: Arm) -> float:
        return source.gauss(60 + 8 * arm[0], 8)

    def experiment() -> bool:
        return score_effects(arms, [_values(arms, runs // len(arms), score)])[0].sign > 0

    def one_at_a_time() -> bool:
        whole, without = _values([[True], [False]], runs // (PARTS + 1), score)
        return difference([whole], [without], PARTS).verdict == "better"

    return fmean(experiment() for _ in range(trials)), fmean(one_at_a_time() for _ in range(trials))


def interplay(truth: Truth, runs: int, trials: int) -> Interplay:
    """Take seven parts through the experiment and, if the lean workflow is broken, onwards."""
    source, arms = random.Random(f"interplay {runs}"), plan_arms(PARTS)

    def score(arm: Arm) -> float:
        return 100.0 * (source.random() < (0.9 if truth.works(arm) else 0.1))

    def trial() -> list[bool]:
        found = score_effects(arms, [_values(arms, runs // len(arms), score)])
        lean = [is_worth_keeping(effect, None, MIN_DIFFERENCE) for effect in found]
        return [
            all(effect.sign > 0 for effect in found[: truth.matter]),
            any(effect.sign for effect in found[truth.matter :]),
            truth.works(lean),
            not truth.works(lean) and _is_confirmed(lean, score),
            truth.works(_lean_one_at_a_time(runs, score)),
        ]

    return Interplay(*map(fmean, zip(*(trial() for _ in range(trials)), strict=True)))


def _lean_one_at_a_time(runs: int, score: Callable[[Arm], float]) -> list[bool]:
    """Return the parts that the same rule keeps, if each is left out of the whole by itself."""
    arms = [[part != left_out for part in range(PARTS)] for left_out in range(-1, PARTS)]
    whole, *others = map(fmean, _values(arms, runs // len(arms), score))
    effects = [Effect(whole - without, (-100, 100)) for without in others]
    return [is_worth_keeping(effect, None, MIN_DIFFERENCE) for effect in effects]


def _is_confirmed(lean: Arm, score: Callable[[Arm], float]) -> bool:
    """Run the lean workflow against the whole one, as `--question no-worse` does."""
    looks, correction = looks_at(1)
    sides = _values([lean, [True] * PARTS], looks[-1], score)
    for runs in looks:
        evidence = Evidence(*(Side([side[:runs]]) for side in sides), correction)
        if ends_comparison(evidence, MIN_DIFFERENCE, "no-worse"):
            break
    return evidence.rules_out_loss(MIN_DIFFERENCE)
