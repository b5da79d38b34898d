"""Prints baselines and comparisons as tables on a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich import box
from rich.table import Table

from orchestrator.analysis.models import BaselineRow, Comparison, ComparisonRow, Gap
from orchestrator.analysis.wording import OLDER_VERSIONS, interval_text
from orchestrator.report.behaviour_tables import behaviour_tables
from orchestrator.report.console import console, text
from orchestrator.report.cost_tables import CostTable, split_tables, verdict_table
from orchestrator.report.matrix import matrix_table
from orchestrator.units import dollars, duration, percent, points, signed, span, task_name

__all__ = [
    "p_text",
    "print_batch_comparison",
    "print_comparison",
    "print_lines",
    "print_list",
    "print_table",
]

_STYLES = {"better": "green", "worse": "red", "drop": "red", "cheaper": "green", "dearer": "red"}
_TEXT_HEADS = ("baseline", "model", "verdict", "flag", "health", "standing")
_SUMMARY_HEADS = ["baseline", "mean", "95% interval", "n", "cost/run", "time/run"]


def print_list(comparison: Comparison) -> None:
    rows = [
        [*_baseline_cells(row), (row.model or "-").removeprefix("claude-")]
        for row in comparison.baselines
    ]
    print_table([*_SUMMARY_HEADS, "model"], rows)
    print_lines(comparison.caveats)


def print_comparison(comparison: Comparison, *, details: bool = False) -> None:
    """Print the decisions, then the tables, notes and verdicts. `details` adds more figures."""
    for decision in comparison.decisions:
        console(stderr=False).print(text(decision, "bold"), "", sep="\n", soft_wrap=True)
    _print_figures(comparison, details=details)


def print_batch_comparison(comparison: Comparison) -> None:
    """Print a comparison with its decisions last, where the eye rests when a long batch ends."""
    _print_figures(comparison, details=False)
    for decision in comparison.decisions:
        console(stderr=False).print("", text(decision, "bold"), sep="\n", soft_wrap=True)


def _print_figures(comparison: Comparison, *, details: bool) -> None:
    older = {row.workflow_name for row in comparison.older}
    baselines = [row for row in comparison.baselines if row.workflow_name not in older]
    pairs = comparison.leading
    _print_baselines(baselines)
    _print_tasks(baselines)
    _print_verdicts(comparison.against, pairs)
    if cells := matrix_table(comparison):
        _print_cost_table(cells._replace(title=f"{cells.title}:"))
    for table in behaviour_tables(comparison):
        _print_cost_table(table)
    if costs := verdict_table(comparison):
        _print_cost_table(costs)
    if details:
        for table in split_tables(comparison):
            _print_cost_table(table._replace(title=f"Where the money went. {table.title}:"))
        _print_gaps(pairs)
        _print_rubrics(baselines)
        if pairs and comparison.highest_mean:
            print_lines([f"Highest mean: {', '.join(comparison.highest_mean)}."])
    print_lines([*_footnotes(comparison), *comparison.notes, *comparison.caveats])
    for row in pairs:
        print_lines(["", *row.statements])
    if older:
        print_lines(["", f"{OLDER_VERSIONS}. --only KEY gives one in full.", ""])
        _print_baselines([row for row in comparison.baselines if row.workflow_name in older])
        _print_verdicts(comparison.against, comparison.older)
        print_lines([row.sentence for row in comparison.older])


def p_text(row: ComparisonRow) -> str:
    """Format the p-value with its stars."""
    if row.p_value is None:
        return "-"
    # A significant p-value must not be rounded up to 0.050.
    shown = min(row.p_value, 0.049) if row.stars else row.p_value
    return f"{shown:.3f} {row.stars}".replace("0.000", "<0.001").strip()


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for number, head in enumerate(heads):
        is_text = number == 0 or head in _TEXT_HEADS
        table.add_column(text(head), justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*(text(cell, _STYLES.get(cell, "")) for cell in row))
    out = console(stderr=False)
    if out.measure(table, options=out.options.update_width(10_000)).maximum <= out.width:
        out.print(table, "")
        return
    # The terminal is so narrow that a table would split keys and figures, so print a list.
    for name, *cells in rows:
        facts = (f"  {head}: {cell}" for head, cell in zip(heads[1:], cells, strict=True))
        out.print(text("\n".join([f"{heads[0]}: {name}", *facts, ""])), soft_wrap=True)


def print_lines(lines: Sequence[str]) -> None:
    out = console(stderr=False)
    for line in lines:
        # In a CI log, wrapping could bring a `::` to the start of a line.
        out.print(text(line), soft_wrap=not out.file.isatty())


def _print_baselines(baselines: Sequence[BaselineRow]) -> None:
    rows = [[*_baseline_cells(row), percent(row.pass_rate)] for row in baselines]
    print_table([*_SUMMARY_HEADS, "pass"], rows)


def _print_verdicts(against: str | None, pairs: Sequence[ComparisonRow]) -> None:
    if pairs:
        heads = [f"against {against}", "difference", "95% interval", "p", "verdict"]
        print_table(heads, [_comparison_cells(row) for row in pairs])


def _print_cost_table(table: CostTable) -> None:
    print_lines([table.title] if table.title else [])
    print_table(table.heads, table.rows)
    print_lines([*table.notes, ""] if table.notes else [])


def _footnotes(comparison: Comparison) -> Iterator[str]:
    if any(row.stars for row in comparison.comparisons):
        yield "* p under 0.05, ** 0.01, *** 0.001, allowing for the number of comparisons."
    if frontier := [row.workflow_name for row in comparison.baselines if row.on_frontier]:
        yield f"Not beaten on both mean score and cost: {', '.join(frontier)}."


def _baseline_cells(row: BaselineRow) -> list[str]:
    stats = row.stats
    return [
        row.workflow_name,
        points(stats.mean),
        interval_text(row),
        f"{stats.n} (+{row.unscored} unscored)" if row.unscored else str(stats.n),
        dollars(row.mean_cost_usd),
        duration(row.mean_seconds),
    ]


def _comparison_cells(row: ComparisonRow) -> list[str]:
    return [row.workflow_name, signed(row.difference), span(row.ci_95), p_text(row), row.verdict]


def _print_tasks(baselines: Sequence[BaselineRow]) -> None:
    columns = {
        row.workflow_name: {
            task_name(each.task): points(each.mean)
            + (f" (n={each.n})" if each.passes is None else f" ({each.passes}/{each.n} pass)")
            for each in row.tasks
        }
        for row in baselines
    }
    if len({task for cells in columns.values() for task in cells}) > 1:
        _print_columns("task", columns)


def _print_rubrics(baselines: Sequence[BaselineRow]) -> None:
    rated = {
        (document, name)
        for row in baselines
        for document, dimensions in row.rubrics.items()
        for name, rating in dimensions.items()
        if rating is not None
    }
    columns = {
        row.workflow_name: {
            f"{document}: {name}": "N/A" if rating is None else points(rating)
            for document, dimensions in row.rubrics.items()
            for name, rating in dimensions.items()
            if (document, name) in rated
        }
        for row in baselines
    }
    _print_columns("rubric, 1 to 5", columns)


def _print_gaps(pairs: Sequence[ComparisonRow]) -> None:
    def cells(row: ComparisonRow) -> dict[str, str]:
        gaps: dict[str, tuple[Gap | None, Callable[[float], str]]] = {
            "pass rate": (row.pass_rate, percent),
            **{f"criterion {name}": (gap, points) for name, gap in row.criteria.items()},
            "cost/run": (row.cost_usd, dollars),
            "time/run": (row.seconds, duration),
        }
        return {
            name: signed(gap.difference, unit)
            + (f" ({span(gap.ci_95, partial(signed, unit=unit))})" if gap.ci_95 else "")
            for name, (gap, unit) in gaps.items()
            if gap
        }

    _print_columns("difference in", {row.workflow_name: cells(row) for row in pairs})


def _print_columns(head: str, columns: dict[str, dict[str, str]]) -> None:
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    if names:
        rows = [[name, *(cells.get(name, "-") for cells in columns.values())] for name in names]
        print_table([head, *columns], rows)
