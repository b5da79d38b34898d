"""Compares every baseline with one reference: the figures behind `list` and `compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

from orchestrator.analysis.matching import (
    ScoredBaseline,
    default_reference,
    match_runs,
    require_key,
    scored_baselines,
)
from orchestrator.analysis.models import BaselineRow, Comparison, ComparisonRow, Method
from orchestrator.analysis.notes import SCRIPTED_NOTICE, baseline_caveats, pair_notes
from orchestrator.analysis.pair import compare_pair
from orchestrator.analysis.summary import summarise_baseline
from orchestrator.config.benchmark import Benchmark
from orchestrator.store.baseline import Baseline

__all__ = ["BaselineRow", "Comparison", "ComparisonRow", "compare"]


def compare(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    against: str | None,
    *,
    scripted: bool,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    method: Method = "t",
    details: bool = True,
) -> Comparison:
    """Compare every baseline with `against`: by default `direct`, else the oldest.

    Args:
        tasks: Use only these tasks and those with one of the `tags`. By default, all.
        method: How the baselines' own intervals are made. No verdict depends on it.
        details: Whether to work out the differences in pass rate, criteria, cost and time.
    """
    if against is not None:
        require_key("--against", against, baselines)
    sides = scored_baselines(benchmark, baselines, tasks, tags)
    against = against or default_reference(benchmark, sides) or next(iter(sides), None)
    reference_first = sorted(sides.values(), key=lambda side: side.key != against)
    rows = [summarise_baseline(side, method) for side in reference_first]
    pairs, notes = [], []
    if reference_first:
        reference, *candidates = reference_first
        matches = [match_runs(candidate, reference) for candidate in candidates]
        tested = max(1, sum(runs.comparable for runs in matches))
        for candidate, runs in zip(candidates, matches, strict=True):
            pair = compare_pair(
                candidate, reference, runs, tested, benchmark.min_difference, details=details
            )
            pairs.append(pair)
            notes += pair_notes(pair, candidate, reference, runs)
        _mark_frontier([r for r in rows if _means_comparable(sides[r.workflow_name], reference)])
    return Comparison(
        benchmark=benchmark.name,
        scripted=scripted,
        method=method,
        min_difference=benchmark.min_difference,
        against=against,
        highest_mean=_highest_mean(rows, sides),
        baselines=rows,
        comparisons=pairs,
        notes=notes,
        caveats=baseline_caveats(rows, method) + ([SCRIPTED_NOTICE] if scripted else []),
    )


def _means_comparable(a: ScoredBaseline, b: ScoredBaseline) -> bool:
    """Return whether the two baselines' own means cover the same tasks, scored in the same way."""
    runs = match_runs(a, b)
    return a.runs.keys() == b.runs.keys() and not runs.unlike and not runs.earlier_scoring


def _highest_mean(rows: list[BaselineRow], sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return the keys with the highest mean, or none if the means cannot be ranked."""
    means = {row.workflow_name: round(row.stats.mean or 0, 6) for row in rows if row.stats.n}
    if not all(_means_comparable(sides[a], sides[b]) for a, b in combinations(means, 2)):
        return []
    return [key for key, mean in means.items() if mean == max(means.values())]


def _mark_frontier(rows: list[BaselineRow]) -> None:
    """Set `on_frontier`: whether a baseline is on the Pareto frontier of score and cost."""
    ranked = [
        (row, round(row.stats.mean, 6), round(row.mean_cost_usd, 9))
        for row in rows
        if row.stats.mean is not None and row.mean_cost_usd is not None
    ]
    if len(ranked) < 2:
        return
    for row, score, cost in ranked:
        at_least_as_good = {(s, c) for _, s, c in ranked if s >= score and c <= cost}
        row.on_frontier = at_least_as_good == {(score, cost)}
