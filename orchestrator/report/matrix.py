"""Lays out a matrix's cells by cost, for the terminal, Markdown and HTML alike."""

from __future__ import annotations

from orchestrator.analysis.models import Comparison
from orchestrator.report.cost_tables import CostTable
from orchestrator.units import dollars, points

__all__ = ["matrix_table"]

_HEADS = ["cell", "mean", "cost/run", "standing"]


def matrix_table(comparison: Comparison) -> CostTable | None:
    if not (matrix := comparison.matrix):
        return None
    rows = [
        [cell.workflow_name, points(cell.mean), dollars(cell.mean_cost_usd), cell.standing]
        for cell in matrix.cells
    ]
    return CostTable(_HEADS, rows, "The cells against the best, cheapest first", matrix.notes)
