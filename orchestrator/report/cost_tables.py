"""Lays out the figures on cost, for the terminal, Markdown and HTML alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.analysis.cost_split import PARTS
from orchestrator.analysis.models import Comparison, ComparisonRow, CostSplit
from orchestrator.units import counted, dollars, signed, span, times

__all__ = ["CostTable", "split_tables", "verdict_table"]


class CostTable(NamedTuple):
    heads: list[str]
    rows: list[list[str]]
    title: str = ""
    notes: Sequence[str] = ()


def verdict_table(comparison: Comparison) -> CostTable | None:
    """Return the verdicts on cost, or None if no cost can be compared."""
    pairs = [row for row in comparison.leading if row.cost_ratio is not None]
    if not pairs:
        return None
    heads = ["cost of", "ratio", "95% interval", "per passing run", "reference's", "verdict"]
    notes = [
        f"{row.workflow_name} costs less a run, but no saving is shown without the runs that"
        " crashed or scored 0."
        for row in pairs
        if row.cost_verdict == "inconclusive" and (row.cost_ratio_ci_95 or (1, 1))[1] < 1
    ]
    return CostTable(heads, [_verdict_cells(row) for row in pairs], notes=notes)


def split_tables(comparison: Comparison) -> list[CostTable]:
    """Return, for each pair, its difference in cost by phase and cause."""
    heads = ["phase", *(part.replace("_", " ") for part in PARTS), "total"]
    tables = []
    for row in comparison.leading:
        if not (split := comparison.cost_splits.get(row.workflow_name)):
            continue
        phases = [*split.by_phase.items()] if len(split.by_phase) > 1 else []
        rows = [
            [name, *(_change(parts[part]) for part in PARTS), _change(sum(parts.values()))]
            for name, parts in [*phases, ("all phases", split.parts)]
        ]
        title = f"A run of {row.workflow_name} minus a run of {row.against}"
        tables.append(CostTable(heads, rows, title, list(_split_notes(split))))
    return tables


def _verdict_cells(row: ComparisonRow) -> list[str]:
    return [
        row.workflow_name,
        times(row.cost_ratio or 0),
        span(row.cost_ratio_ci_95, times),
        dollars(row.cost_per_pass_usd),
        dollars(row.against_cost_per_pass_usd),
        row.cost_verdict,
    ]


def _change(cost: float) -> str:
    return signed(round(cost, 3), dollars)


def _split_notes(split: CostSplit) -> Iterator[str]:
    (prompt, other_prompt), (turns, other_turns) = split.standing_tokens, split.turns
    yield (
        f"Every request carries a standing prompt of {prompt:,.0f} tokens against"
        f" {other_prompt:,.0f}, and a run takes {turns:.1f} turns against {other_turns:.1f}."
    )
    if not split.same_models:
        yield "The two use different models, so each part also holds their difference in price."
    if split.runs_without_ledger:
        runs = counted(split.runs_without_ledger, "run")
        yield f"This leaves out {runs}, for lack of a ledger with prices in the results folder."
