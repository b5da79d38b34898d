"""Finds the cheapest cell of a matrix that is no worse than the best.

The highest mean may be luck, so nobody knows which cell is the best. A cell is therefore held
against every other one. To name a bad cell, that cell's bound against the true best must be wrong.
All cells but one can be bad, so that number is the correction.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf

from orchestrator.analysis.matching import (
    ScoredBaseline,
    match_runs,
    means_comparable,
    present_keys,
)
from orchestrator.analysis.models import BaselineRow, MatrixCell, MatrixSummary
from orchestrator.analysis.verdict import make_verdict
from orchestrator.config.benchmark import Benchmark
from orchestrator.stats.evidence import Evidence
from orchestrator.units import amount, counted, dollars, points, some_of

__all__ = ["summarise_matrix"]


def summarise_matrix(
    benchmark: Benchmark, rows: Sequence[BaselineRow], sides: Mapping[str, ScoredBaseline]
) -> MatrixSummary | None:
    """Rank the matrix's cells among the `rows`. Return None unless two can be ranked."""
    if not benchmark.matrix or benchmark.base:
        return None
    cells = _cells_by_cost(benchmark, rows, sides)
    ranked = _comparable_cells(cells, sides)
    if len(ranked) < 2:
        return None
    by_score = sorted(ranked, key=lambda cell: -round(cell.mean or 0, 6))
    for cell in ranked:
        rivals = [sides[each.workflow_name] for each in by_score if each is not cell]
        _add_standing(cell, sides[cell.workflow_name], rivals, benchmark.min_difference)
    shown = (c for c in ranked if c.standing == "no worse" and c.mean_cost_usd is not None)
    cheapest, tasks = next(shown, None), len(sides[ranked[0].workflow_name].runs)
    return MatrixSummary(
        cells=cells,
        highest_mean=by_score[0].workflow_name,
        cheapest=cheapest.workflow_name if cheapest else None,
        sentence=_sentence(cheapest, by_score[0], ranked, tasks, benchmark.min_difference),
        notes=list(_notes(cells, cheapest, tasks)),
    )


def _cells_by_cost(
    benchmark: Benchmark, rows: Sequence[BaselineRow], sides: Mapping[str, ScoredBaseline]
) -> list[MatrixCell]:
    by_name = {each.name: each for each in benchmark.workflows}
    workflows = {key: by_name[sides[key].workflow] for key in present_keys(benchmark, sides)}
    cells = [
        MatrixCell(
            workflow_name=row.workflow_name,
            workflow=workflow.declared_name,
            labels=dict(workflow.matrix_labels),
            mean=row.stats.mean,
            mean_cost_usd=row.mean_cost_usd,
        )
        for row in rows
        if (workflow := workflows.get(row.workflow_name))
    ]
    return sorted(cells, key=lambda cell: inf if cell.mean_cost_usd is None else cell.mean_cost_usd)


def _comparable_cells(
    cells: Sequence[MatrixCell], sides: Mapping[str, ScoredBaseline]
) -> list[MatrixCell]:
    """Return the largest group of cells whose means cover the same tasks, scored the same way."""
    groups: list[list[MatrixCell]] = []
    for cell in cells:
        if not (side := sides[cell.workflow_name]).runs:
            continue
        group = next((g for g in groups if means_comparable(side, sides[g[0].workflow_name])), None)
        if group is None:
            groups.append(group := [])
        group.append(cell)
    return max(groups, key=lambda g: (len(g), len(sides[g[0].workflow_name].runs)), default=[])


def _add_standing(
    cell: MatrixCell, side: ScoredBaseline, rivals: Sequence[ScoredBaseline], size: float
) -> None:
    """Hold a cell against its rivals, which come with the highest mean first."""
    bounds: list[Evidence] = []
    for rival in rivals:
        evidence = make_verdict(side, rival, match_runs(side, rival), len(rivals)).evidence
        if not evidence.rules_out_loss(size):
            cell.against = rival.key
            # It takes a loss that is real, and that matters, to give a cell up.
            is_worse = evidence.verdict == "worse" and evidence.found.points <= -size
            cell.standing = "worse" if is_worse else "open"
            cell.runs_per_task = None if is_worse else evidence.runs_to_rule_out_loss(size)
            return
        bounds.append(evidence)
    cell.standing, cell.lowest_difference = "no worse", min(each.lowest for each in bounds)


def _sentence(
    cheapest: MatrixCell | None,
    highest: MatrixCell,
    ranked: Sequence[MatrixCell],
    tasks: int,
    size: float,
) -> str:
    on_tasks = "on this task" if tasks == 1 else f"on these {tasks} tasks"
    leader = f"{highest.workflow_name} has the highest mean ({_figures(highest)})"
    if cheapest:
        beside = "" if cheapest is highest else f" {leader}."
        return (
            f"{cheapest.workflow_name} is the cheapest that is no worse than the best: it scores"
            f" {_figures(cheapest)}, and a loss of {amount(size)} against any other cell is ruled"
            f" out {on_tasks}.{beside}"
        )
    if any(cell.standing == "no worse" for cell in ranked):
        return f"No cell can be named the cheapest: {leader}, but costs are unknown."
    return (
        f"No cell is yet shown to be no worse than the best: {leader}, but a loss of"
        f" {amount(size)} against {highest.against} is not ruled out {on_tasks}."
    )


def _figures(cell: MatrixCell) -> str:
    cost = "" if cell.mean_cost_usd is None else f" at {dollars(cell.mean_cost_usd)} a run"
    return f"{points(cell.mean)} points{cost}"


def _notes(cells: Sequence[MatrixCell], cheapest: MatrixCell | None, tasks: int) -> Iterator[str]:
    cheaper = cells[: cells.index(cheapest)] if cheapest else cells
    if hopeful := next((cell for cell in cheaper if cell.runs_per_task), None):
        runs = counted(hopeful.runs_per_task or 0, "run") + (" of each task" if tasks > 1 else "")
        yield (
            f"{hopeful.workflow_name} is the cheapest that may still prove no worse. If the scores"
            f" go on as they have, it and {hopeful.against} each need about {runs} for that."
        )
    if apart := [cell.workflow_name for cell in cells if cell.standing == "not ranked"]:
        yield f"Not ranked, for lack of scores on the same tasks, scored alike: {some_of(apart)}."
    if unpriced := [
        c.workflow_name for c in cells if c.mean is not None and c.mean_cost_usd is None
    ]:
        yield f"The cost of {some_of(unpriced)} is unknown, and may be lower."
