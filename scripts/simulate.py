"""Print the tables of the manual: seeded simulations of bench's own statistics."""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import fmean

from orchestrator.stats.differences import difference
from orchestrator.stats.estimates import ALPHA, Groups, Summary, bootstrap, summarise
from orchestrator.stats.evidence import Evidence, Side
from orchestrator.stats.sequential import ends_comparison, level_per_look, plan_looks
from orchestrator.stats.trend import gradual_drop, sudden_drops
from scripts import simulate_ablation as ablation
from scripts.simulate_decisions import (
    COSTS,
    MIN_DIFFERENCE,
    Outcome,
    ask_twice,
    false_cheaper,
    false_similar_tasks,
)

__all__ = [
    "COVERAGE",
    "COVERAGE_FACTOR",
    "FALSE_WINNERS",
    "LOSSES",
    "NO_LOSSES",
    "QUICK",
    "pass_rate",
    "power_figures",
    "rates",
]

FULL, QUICK = 5_000, 250
COVERAGE_FACTOR = 8
"""Intervals are cheap to compute, so they get this many times as many trials."""

Draw = Callable[[], float]
Scores = Callable[[random.Random, int], float]
"""Takes a source of chance and the number of a task, and returns a score."""
Trial = Callable[[Draw, float], bool]
"""Takes a source of scores and their true mean, and returns whether the event happened."""

SHAPES: dict[str, tuple[Callable[[random.Random], float], float]] = {
    "normal": (lambda r: min(100, r.gauss(75, 8)), 75),
    "skewed": (lambda r: 100 * r.betavariate(8, 2), 80),
    "crashes": (lambda r: 0 if r.random() < 0.15 else min(100, r.gauss(80, 6)), 68),
    "pass/fail": (lambda r: 100 * (r.random() < 0.8), 80),
}


def sample(draw: Draw, runs: int, tasks: int = 1) -> list[list[float]]:
    return [[draw() for _ in range(runs)] for _ in range(tasks)]


def interval_covers_mean(
    runs: int, tasks: int = 1, method: Callable[[Groups], Summary] = summarise
) -> Trial:
    def trial(draw: Draw, mean: float) -> bool:
        low, high = method(sample(draw, runs, tasks)).ci_95
        return low <= mean <= high

    return trial


def winner(runs: int, against: int, workflows: int = 2, tasks: int = 1) -> Trial:
    def trial(draw: Draw, _: float) -> bool:
        reference = sample(draw, against, tasks)
        return any(
            difference(sample(draw, runs, tasks), reference, workflows - 1).verdict
            != "inconclusive"
            for _ in range(workflows - 1)
        )

    return trial


def until_decided(
    candidate: Sequence[float], reference: Sequence[float], comparisons: int = 1, stored: int = 0
) -> tuple[str, int]:
    """Return the verdict, and the runs that it took."""
    looks = plan_looks(len(candidate))
    correction = comparisons * ALPHA / level_per_look(looks)
    for runs in looks:
        sides = Side([candidate[:runs]]), Side([reference[: max(runs, stored)]])
        evidence = Evidence(*sides, correction)
        if ends_comparison(evidence, MIN_DIFFERENCE):
            break
    return evidence.verdict, runs


def winner_with_looks(workflows: int = 2, stored: int = 0) -> Trial:
    def trial(draw: Draw, _: float) -> bool:
        reference, *others = sample(draw, 20, workflows)
        verdicts = (
            until_decided(candidate, reference, len(others), stored)[0] for candidate in others
        )
        return any(verdict != "inconclusive" for verdict in verdicts)

    return trial


def flags_drop(draw: Draw, _: float, fall: float = 0) -> bool:
    batches = [{"task": [draw() - fall * i for _ in range(5)]} for i in range(10)]
    return bool(gradual_drop(batches) or sudden_drops(batches, len(batches)))


COVERAGE = {
    "3 runs": interval_covers_mean(3),
    "5 runs": interval_covers_mean(5),
    "20 runs": interval_covers_mean(20),
    "12 tasks, 3 runs each": interval_covers_mean(3, 12),
}
BOOTSTRAP = {"5 runs": interval_covers_mean(5, method=bootstrap)}
FALSE_WINNERS = {
    "2 workflows, 3 runs": winner(3, 3),
    "2 workflows, 5 runs": winner(5, 5),
    "2 workflows, 20 runs": winner(20, 20),
    "2 workflows, 3 runs against 20": winner(3, 20),
    "4 workflows, 3 runs": winner(3, 3, 4),
    "4 workflows, 5 runs": winner(5, 5, 4),
    "4 workflows, 2 runs against 20": winner(2, 20, 4),
    "4 workflows, 5 runs against 20": winner(5, 20, 4),
    "12 tasks, 1 run each": winner(1, 1, tasks=12),
    "12 tasks, 1 run against 5": winner(1, 5, tasks=12),
    "12 tasks, 3 runs each": winner(3, 3, tasks=12),
    "4 tasks, 2 runs against 10": winner(2, 10, tasks=4),
    "Until decided, 2 workflows": winner_with_looks(),
    "Until decided, 4 workflows": winner_with_looks(4),
    "Until decided, against 20 stored runs": winner_with_looks(stored=20),
    "`history` flags a drop in 10 batches of 5": flags_drop,
}


def rates(trial: Trial, trials: int) -> dict[str, float]:
    """Return how often the event happens, for each shape of scores."""

    def rate(shape: str) -> float:
        source, (draw, mean) = random.Random(shape), SHAPES[shape]
        return fmean(trial(lambda: draw(source), mean) for _ in range(trials))

    return {shape: rate(shape) for shape in SHAPES}


def power_figures(trials: int) -> dict[str, float]:
    """Return how often real differences are found, with a standard deviation of 8 between runs."""
    source = random.Random("power")

    def normal(mean: float) -> Draw:
        return lambda: min(100, max(0, source.gauss(mean, 8)))

    def finds(gap: float, runs: int, tasks: int) -> bool:
        means = [source.gauss(60, 15 if tasks > 1 else 0) for _ in range(tasks)]
        candidate, reference = ([sample(normal(m + g), runs)[0] for m in means] for g in (gap, 0))
        return difference(candidate, reference).verdict == "better"

    outcomes = [
        until_decided(*sample(normal(72), 20), *sample(normal(60), 20)) for _ in range(trials)
    ]
    return {
        "one task": fmean(finds(10, 5, 1) for _ in range(trials)),
        "suite": fmean(finds(5, 3, 12) for _ in range(trials)),
        "until decided": fmean(verdict == "better" for verdict, _ in outcomes),
        "runs until decided": fmean(runs for _, runs in outcomes),
        "decline": fmean(flags_drop(normal(75), 75, fall=1.5) for _ in range(trials)),
    }


def crashing(share: float, low: float, high: float) -> Scores:
    """Return scores between `low` and `high`, of which this share is 0 instead."""
    return lambda r, _: 0 if r.random() < share else r.uniform(low, high)


LOSSES: dict[str, tuple[Scores, Scores]] = {
    "20 points worse, by crashes": (crashing(0.2, 100, 100), crashing(0, 100, 100)),
    "5 points worse, by crashes": (crashing(5 / 97.5, 95, 100), crashing(0, 95, 100)),
    "5 points worse, higher but for its crashes": (crashing(1 / 6, 85, 95), crashing(0, 75, 85)),
    "5 points worse, by crashes on the easy half of the tasks": (
        lambda r, task: 0 if task % 2 or r.random() < 0.1 else 100,
        lambda _, task: 0 if task % 2 else 100,
    ),
    "5 points worse, pass/fail": (crashing(0.45, 100, 100), crashing(0.4, 100, 100)),
}
"""A candidate's scores and its reference's. A gate that passes any of these is wrong."""
NO_LOSSES: dict[str, tuple[Scores, Scores]] = {
    "Equal, scores of 95 to 100": (crashing(0, 95, 100),) * 2,
    "Equal, mean 70 and deviation 8": (lambda r, _: min(100, r.gauss(70, 8)),) * 2,
}
GATE_SIZES = [(1, 5), (1, 20), (1, 100), (12, 5), (12, 20), (12, 100), (60, 1)]
"""The numbers of tasks, and of runs of each."""


def pass_rate(candidate: Scores, reference: Scores, tasks: int, runs: int, trials: int) -> float:
    """Return how often a loss of 5 points is ruled out, which a gate needs for a pass."""
    source = random.Random(f"gate {tasks} {runs}")

    def side(scores: Scores) -> Side:
        return Side([[scores(source, task) for _ in range(runs)] for task in range(tasks)])

    return fmean(
        Evidence(side(candidate), side(reference)).rules_out_loss(MIN_DIFFERENCE)
        for _ in range(trials)
    )


def print_rows(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in chain([heads, ["---"] * len(heads)], rows):
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def print_rates(head: str, rows: dict[str, Trial], trials: int) -> None:
    print_rows(
        [head, *SHAPES],
        ([name, *(f"{r:.1%}" for r in rates(t, trials).values())] for name, t in rows.items()),
    )


def print_intervals(trials: int) -> None:
    print_rates("The 95% interval holds the true mean", COVERAGE, COVERAGE_FACTOR * trials)
    print_rates("The bootstrap's interval holds it", BOOTSTRAP, trials)


def print_winners(trials: int) -> None:
    print_rates("Identical workflows yield a winner", FALSE_WINNERS, trials)


def print_power(trials: int) -> None:
    power = power_figures(trials)
    runs = f"{power['runs until decided']:.1f} runs a workflow on average"
    rows = [
        ["10 points, 5 runs", f"{power['one task']:.1%}"],
        ["5 points, 12 tasks, 3 runs each", f"{power['suite']:.1%}"],
        ["12 points, until decided", f"{power['until decided']:.1%}, after {runs}"],
        ["A fall of 1.5 points a batch, over 10 batches of 5", f"{power['decline']:.1%}"],
    ]
    print_rows(["A real difference", "Found"], rows)


def print_passes(trials: int) -> None:
    print_rows(
        ["The gate passes, with tasks x runs", *(f"{t} x {runs}" for t, runs in GATE_SIZES)],
        (
            [name, *(f"{pass_rate(*sides, *size, trials // 5):.1%}" for size in GATE_SIZES)]
            for name, sides in (LOSSES | NO_LOSSES).items()
        ),
    )


def print_questions(trials: int) -> None:
    def cells(name: str, outcomes: Sequence[Outcome]) -> list[str]:
        return [
            name,
            f"{fmean(each.runs for each in outcomes):.0f}",
            f"{fmean(each.evidence.verdict == 'better' for each in outcomes):.1%}",
            f"{fmean(each.gain_ruled_out for each in outcomes):.1%}",
        ]

    def rows(truth: str, gain: float) -> list[list[str]]:
        first, second = zip(*ask_twice(gain, trials // 10), strict=True)
        return [cells(truth, first), cells(f"{truth}, again with `--informative`", second)]

    truths = {"Equal workflows": 0, "An 11-point gain": 11, "A 5-point gain": 5}
    print_rows(
        ["`--question better` on 40 tasks", "Runs on average", "`better`", "Gain ruled out"],
        (row for truth, gain in truths.items() for row in rows(truth, gain)),
    )


def size_name(tasks: int, runs: int | None) -> str:
    return f"{tasks} x {runs or 'every look'}"


def print_costs(trials: int) -> None:
    sizes = [(1, 5), (1, 20), (1, None), (12, 3), (40, 1), (40, None)]
    print_rows(
        ["Equal mean costs yield `cheaper`", *(size_name(*size) for size in sizes)],
        (
            [name, *(f"{false_cheaper(costs, *size, trials // 10):.1%}" for size in sizes)]
            for name, costs in COSTS.items()
        ),
    )


def print_similar_tasks(trials: int) -> None:
    print_rows(
        ["Equal over all possible tasks, yet a winner", "On these tasks", "On tasks like these"],
        (
            [size_name(*size), *(f"{r:.1%}" for r in false_similar_tasks(*size, trials // 5))]
            for size in [(5, 5), (15, 5), (15, None)]
        ),
    )


def print_ablation(trials: int) -> None:
    def false_rates(size: ablation.Size) -> Iterable[float]:
        yield from (ablation.false_findings(draw, size, trials) for draw, _ in SHAPES.values())
        yield ablation.false_cost_findings(size, trials)

    print_rows(
        ["`ablate` names any useless part", *SHAPES, "on cost"],
        (
            [name, *(f"{rate:.1%}" for rate in false_rates(size))]
            for name, size in ablation.SIZES.items()
        ),
    )
    totals = [16, 32, 48, 64, 128, 192, 256]
    found = zip(*(ablation.finds_a_gain(runs, trials // 5) for runs in totals), strict=True)
    print_rows(
        ["One part of 7 adds 8 points, and is found in so many runs", *map(str, totals)],
        (
            [name, *(f"{rate:.0%}" for rate in own)]
            for name, own in zip(["`ablate`", "Leaving out one at a time"], found, strict=True)
        ),
    )
    heads = ["All named", "A useless one named", "Lean works", "Broken, yet confirmed"]
    print_rows(
        ["Of 7 parts", "Runs", *heads, "Lean works, one at a time"],
        (
            [name, str(runs), *(f"{r:.1%}" for r in ablation.interplay(truth, runs, trials // 5))]
            for name, truth in ablation.INTERPLAY.items()
            for runs in (16, 64)
        ),
    )


TABLES = {
    "intervals": print_intervals,
    "winners": print_winners,
    "power": print_power,
    "passes": print_passes,
    "questions": print_questions,
    "costs": print_costs,
    "similar": print_similar_tasks,
    "ablation": print_ablation,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"{QUICK} trials, not {FULL}")
    parser.add_argument("--table", choices=TABLES, action="append", help="Default: all of them.")
    options = parser.parse_args()
    for name in options.table or TABLES:
        TABLES[name](QUICK if options.quick else FULL)


if __name__ == "__main__":
    main()
