"""Compares every baseline with one reference: the figures behind `list` and `compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

from orchestrator.analysis.cheapest import summarise_matrix
from orchestrator.analysis.cost_split import ReadCosts, split_cost
from orchestrator.analysis.decision import command_for_pair, command_for_tasks
from orchestrator.analysis.matching import (
    ScoredBaseline,
    match_runs,
    means_comparable,
    scored_baselines,
)
from orchestrator.analysis.models import BaselineRow, Comparison, ComparisonRow, Method
from orchestrator.analysis.notes import SCRIPTED_NOTICE, baseline_caveats, pair_notes
from orchestrator.analysis.observations import observed_runs
from orchestrator.analysis.pair import compare_pair
from orchestrator.analysis.scope import screening_notes
from orchestrator.analysis.screening import screened
from orchestrator.analysis.selection import select, version_notes
from orchestrator.analysis.summary import summarise_baseline
from orchestrator.analysis.triggers import trigger_rates
from orchestrator.config.benchmark import Benchmark
from orchestrator.store.baseline import Baseline

__all__ = ["BaselineRow", "Comparison", "ComparisonRow", "compare"]


def compare(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    against: str | None,
    *,
    scripted: bool,
    only: Sequence[str] = (),
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    method: Method = "t",
    details: bool = True,
    run_command: Sequence[str] = (),
    read_costs: ReadCosts | None = None,
) -> Comparison:
    """Compare baselines with `against`: by default `direct`, else the oldest.

    Args:
        only: Compare only these baselines. By default, all.
        tasks: Use only these tasks and those with one of the `tags`. By default, all.
        method: How the baselines' own intervals are made. No verdict depends on it.
        details: Whether to work out the differences in pass rate, criteria, cost and time.
        run_command: The `bench run` command that adds to these results, for the advice.
        read_costs: If given, the leading pairs' differences in cost are split by cause.
    """
    sides = scored_baselines(benchmark, baselines, tasks, tags)
    selection = select(benchmark, sides, against, only)
    rows = [summarise_baseline(sides[key], method) for key in selection.keys]
    run_command = command_for_tasks(run_command, tasks, tags)
    _add_triggers(rows, sides, benchmark)
    pairs, splits = [], {}
    notes: list[str] = []
    for group in (selection.leading, selection.older):
        chosen = [screened(sides[pair.candidate], sides[pair.reference]) for pair in group]
        matches = [match_runs(pair.candidate, pair.reference) for pair in chosen]
        tested = max(1, sum(runs.comparable for runs in matches))
        for pair, runs in zip(chosen, matches, strict=True):
            candidate, reference, _ = pair
            command = command_for_pair(run_command, benchmark, sides, candidate.key, reference.key)
            row = compare_pair(
                pair, runs, tested, benchmark.min_difference, details=details, run_command=command
            )
            row.older = group is selection.older
            pairs.append(row)
            notes += screening_notes(row, pair, benchmark.min_difference)
            notes += pair_notes(row, candidate, reference, runs)
            if read_costs and not row.older and (split := split_cost(runs, read_costs)):
                splits[candidate.key] = split
    notes += [*version_notes(benchmark, sides, selection), *selection.notes]
    if rows:
        first = sides[rows[0].workflow_name]
        _mark_frontier([row for row in rows if means_comparable(sides[row.workflow_name], first)])
    return Comparison(
        benchmark=benchmark.name,
        scripted=scripted,
        method=method,
        min_difference=benchmark.min_difference,
        against=selection.against,
        highest_mean=_highest_mean(rows, sides),
        baselines=rows,
        comparisons=pairs,
        notes=list(dict.fromkeys(notes)),  # A note on the reference comes with each pair.
        cost_splits=splits,
        matrix=summarise_matrix(benchmark, rows, sides),
        caveats=baseline_caveats(rows, method) + ([SCRIPTED_NOTICE] if scripted else []),
    )


def _add_triggers(
    rows: list[BaselineRow], sides: Mapping[str, ScoredBaseline], benchmark: Benchmark
) -> None:
    prompts: dict[str | None, str] = {task.id: task.prompt for task in benchmark.tasks}
    for row in rows:
        row.triggers = trigger_rates(observed_runs(sides[row.workflow_name].baseline), prompts)


def _highest_mean(rows: list[BaselineRow], sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return the keys with the highest mean, or none if the means cannot be ranked."""
    means = {row.workflow_name: round(row.stats.mean or 0, 6) for row in rows if row.stats.n}
    distinct = {sides[key].conditions: sides[key] for key in means}
    if not all(means_comparable(a, b) for a, b in combinations(distinct.values(), 2)):
        return []
    highest = max(means.values(), default=None)
    return [key for key, mean in means.items() if mean == highest]


def _mark_frontier(rows: list[BaselineRow]) -> None:
    """Set `on_frontier`: whether a baseline is on the Pareto frontier of score and cost."""
    ranked = [
        (row, round(row.stats.mean, 6), round(row.mean_cost_usd, 9))
        for row in rows
        if row.stats.mean is not None and row.mean_cost_usd is not None
    ]
    if len(ranked) < 2:
        return
    frontier: list[tuple[float, float]] = []
    for row, score, cost in sorted(ranked, key=lambda each: (-each[1], each[2])):
        if not frontier or cost < frontier[-1][1]:
            frontier.append((score, cost))
        row.on_frontier = frontier[-1] == (score, cost)
