"""Lays out a matrix's cells by cost, for the terminal, Markdown and HTML alike."""

from __future__ import annotations

from orchestrator.analysis.models import Comparison, MatrixCell
from orchestrator.report.cost_tables import CostTable
from orchestrator.units import dollars, points

__all__ = ["matrix_table"]

_HEADS = ["cell", "mean", "cost/run", "against the best"]


def matrix_table(comparison: Comparison) -> CostTable | None:
    if not (matrix := comparison.matrix):
        return None
    rows = [_cells(cell, cell.workflow_name == matrix.cheapest) for cell in matrix.cells]
    return CostTable(_HEADS, rows, "The cells, cheapest first", matrix.notes)


def _cells(cell: MatrixCell, is_cheapest: bool) -> list[str]:
    standing = f"{cell.standing}, and the cheapest such" if is_cheapest else cell.standing
    return [cell.workflow_name, points(cell.mean), dollars(cell.mean_cost_usd), standing]
