"""Turns the verdicts on score and cost into one decision: adopt, keep or undecided."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from orchestrator.analysis.matching import ScoredBaseline, default_reference
from orchestrator.analysis.models import ComparisonRow, Decision
from orchestrator.config.benchmark import Benchmark, Workflow
from orchestrator.stats.sequential import Question, default_cap
from orchestrator.units import amount, counted, dollars, points, signed, some_of, span, times

__all__ = ["add_decision", "command_for_pair", "command_for_tasks"]

_ABOUT_THE_SAME_COST = 0.95


def add_decision(row: ComparisonRow, min_difference: float, run_command: Sequence[str]) -> None:
    """Add the decision to a row, with the sentence that gives its reason.

    Args:
        run_command: The `bench run` command that adds runs to this pair. Empty if there is none.
    """
    row.decision = _decide(row)
    if row.decision == "adopt":
        similar = row.similar_tasks is not None and row.similar_tasks.verdict == "better"
        row.rests_on = "similar_tasks" if similar else "these_tasks"
        row.reason = f"Adopt {row.workflow_name}: {_why_adopt(row, min_difference)}."
    elif row.decision == "keep":
        row.reason = f"Keep {row.against}: {row.workflow_name} {_why_keep(row)}."
    else:
        why, options = _why_undecided(row, tops_up="--base" in run_command)
        if options is not None and run_command:
            row.command = shlex.join([*run_command, *options])
            why += f"; to decide, run `{row.command}`"
        elif options is not None:
            why += "; more runs of both would decide"
        row.reason = f"Undecided on {row.workflow_name}: {why}."


def command_for_pair(
    run_command: Sequence[str],
    benchmark: Benchmark,
    sides: Mapping[str, ScoredBaseline],
    candidate: str,
    reference: str,
) -> list[str]:
    """Narrow the benchmark's `bench run` command to a pair. Empty if it cannot run that pair."""
    present = {workflow.key: workflow for workflow in benchmark.workflows}
    if not run_command or candidate not in present:
        return []
    running = [present[key] for key in (reference, candidate) if key in present]
    # `run` chooses its own reference, and must not spend on another comparison than this one.
    if not benchmark.base and _reference_of_run(benchmark, sides, running) != reference:
        return []
    command = [*run_command]
    if len(running) < len(present):
        for name in dict.fromkeys(each.name for each in running):
            command += ["--workflow", name]
    if any(run.kind == "local" for run in sides[candidate].baseline.runs):
        command.append("--local")  # Runs in containers would be other work than the stored ones.
    return command


def _reference_of_run(
    benchmark: Benchmark, sides: Mapping[str, ScoredBaseline], running: Sequence[Workflow]
) -> str | None:
    """Return the reference that a batch of these workflows would take."""
    keys = {each.name: each.key for each in benchmark.workflows}
    for each in running:
        if each.name in benchmark.counterparts:
            return keys[benchmark.counterparts[each.name]]
    in_order = [each for each in benchmark.workflows if each in running]
    narrowed = replace(benchmark, workflows=in_order)
    return default_reference(narrowed, sides, [each.key for each in in_order])


def command_for_tasks(
    run_command: Sequence[str], tasks: Sequence[str], tags: Sequence[str]
) -> list[str]:
    """Narrow a `bench run` command to the tasks that a comparison was narrowed to."""
    options = [*(("--task", task) for task in tasks), *(("--tag", tag) for tag in tags)]
    return [*run_command, *chain.from_iterable(options)] if run_command else []


def _decide(row: ComparisonRow) -> Decision:
    if row.verdict == "better" or (row.no_worse and row.cost_verdict == "cheaper"):
        return "adopt"
    if row.verdict == "worse" or (row.no_better and row.cost_verdict == "dearer"):
        return "keep"
    return "undecided"


def _why_adopt(row: ComparisonRow, min_difference: float) -> str:
    if row.verdict == "worse":
        return (
            f"it {_costs(row)}; it scores {points(abs(row.difference or 0))} points lower than"
            f" {row.against} on {_tasks(row)}, which counts as no worse, since a loss of"
            f" {amount(min_difference)} is ruled out"
        )
    if row.verdict != "better":
        return (
            f"it {_costs(row)}, and is no worse than {row.against} on {_tasks(row)}, where a loss"
            f" of {amount(min_difference)} is ruled out"
        )
    gain = f"it scores {points(row.difference)} points higher than {row.against} on {_tasks(row)}"
    if row.rests_on == "similar_tasks":
        gain += ", which holds for tasks like them too"
    else:
        gain += " (other tasks may differ)"
    if row.cost_verdict == "dearer":
        price = f"each point adds {dollars(row.cost_per_point_usd)} to a run"
        return f"{gain}; it {_costs(row)}, so {price}"
    return f"{gain}, and it {_costs(row)}" if row.cost_verdict == "cheaper" else gain


def _why_keep(row: ComparisonRow) -> str:
    if row.verdict == "worse":
        loss = f"scores {points(abs(row.difference or 0))} points lower on {_tasks(row)}"
        if row.cost_verdict == "inconclusive":
            return loss
        return f"{loss}, {'and' if row.cost_verdict == 'dearer' else 'though it'} {_costs(row)}"
    gain = amount(round(row.gain_that_matters or 0, 1))
    return f"{_costs(row)}, and is no better on {_tasks(row)}, where a gain of {gain} is ruled out"


def _why_undecided(row: ComparisonRow, *, tops_up: bool) -> tuple[str, list[str] | None]:
    """Return what stands in the way of a decision, and the options of `bench run` that help.

    Args:
        tops_up: Whether `--runs` is the number of runs to have, and not the number to add.
    """
    if not row.comparable:
        return f"its runs cannot be compared with those of {row.against}", None
    if row.withheld:
        return "runs without a score could turn the result round", ["--resume"]
    if row.only_unused:
        advice = "so change its description or the tasks before you pay for more runs"
        return f"no run used {some_of(row.unused)}, {advice}", None
    known = f"it is {signed(row.difference)} points from {row.against} so far"
    if row.cost_ratio is not None:
        known += f" and {_costs(row)}"
    looks_cheaper = row.cost_ratio is not None and row.cost_ratio < _ABOUT_THE_SAME_COST
    if (looks_cheaper or row.cost_verdict == "cheaper") and not row.no_worse:
        return f"{known}, but a loss is not ruled out", _asking("no-worse", row)
    if not row.no_better and not (looks_cheaper and row.no_worse):
        return f"{known}, but a gain is neither found nor ruled out", _asking("better", row)
    return _why_cost_is_open(row, "worse" if looks_cheaper else "better", tops_up=tops_up)


def _why_cost_is_open(
    row: ComparisonRow, ruled_out: str, *, tops_up: bool
) -> tuple[str, list[str] | None]:
    settled = f"it is no {ruled_out} than {row.against}"
    if row.cost_ratio is None:
        return f"{settled}, and what it costs is unknown", None
    interval = f" ({span(row.cost_ratio_ci_95, times)})" if row.cost_ratio_ci_95 else ""
    cost = f"{times(row.cost_ratio)} times as much{interval}"
    why = f"{settled}, so only the cost can decide, and at {cost} that is still open"
    return why, [*_same_tasks(row), *(_twice_the_runs(row) if tops_up else [])]


def _asking(question: Question, row: ComparisonRow) -> list[str]:
    at_the_cap = _runs_per_task(row) >= default_cap(row.task_count + len(row.left_out_tasks))
    return [
        "--question",
        question,
        *_same_tasks(row),
        *(_twice_the_runs(row) if at_the_cap else []),
    ]


def _same_tasks(row: ComparisonRow) -> list[str]:
    return ["--informative"] if row.left_out_tasks else []


def _twice_the_runs(row: ComparisonRow) -> list[str]:
    return ["--runs", str(2 * _runs_per_task(row))]


def _runs_per_task(row: ComparisonRow) -> int:
    return min(row.n, row.against_n) // row.task_count


def _costs(row: ComparisonRow) -> str:
    ours, theirs = dollars(row.mean_cost_usd), dollars(row.against_mean_cost_usd)
    return f"costs {times(row.cost_ratio or 0)} times as much ({ours} a run against {theirs})"


def _tasks(row: ComparisonRow) -> str:
    if row.left_out_tasks:
        total = row.task_count + len(row.left_out_tasks)
        return f"the {counted(row.task_count, 'informative task')} of {total}"
    return "this task" if row.task_count == 1 else f"these {row.task_count} tasks"
