"""Baselines and comparisons on a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich import box
from rich.table import Table

from orchestrator.report.comparison import BaselineRow, Comparison, ComparisonRow
from orchestrator.report.console import console, text
from orchestrator.report.units import dollars, duration, points

__all__ = ["print_comparison", "print_list"]

_SCRIPTED = (
    "The model was scripted: these figures show that the machinery works, and nothing about any"
    " workflow's quality. Nothing was billed."
)
_VERDICT_STYLES = {"better": "green", "worse": "red"}


def print_list(comparison: Comparison) -> None:
    rows = [
        [*_summary(row), (row.model or "-").removeprefix("claude-")] for row in comparison.baselines
    ]
    _print_table([*_SUMMARY_HEADS, "model"], rows)
    _print_lines(_footnotes(comparison))


def print_comparison(comparison: Comparison) -> None:
    _print_table(_SUMMARY_HEADS, [_summary(row) for row in comparison.baselines])
    lines = []
    if comparison.comparisons:
        heads = [f"against {comparison.against}", "difference", "p", "verdict"]
        _print_table(heads, [_contrast(row) for row in comparison.comparisons])
        lines.append("p: Welch's test, Holm-corrected. * under 0.05, ** 0.01, *** 0.001.")
        if comparison.highest_mean:
            lines.append(f"Highest mean: {', '.join(comparison.highest_mean)}.")
    _print_lines([*lines, *comparison.notes, *_footnotes(comparison)])


def _footnotes(comparison: Comparison) -> list[str]:
    lines = [
        f"{row.workflow_name}: {row.scored_otherwise} older run(s) left out, scored another way."
        for row in comparison.baselines
        if row.scored_otherwise
    ]
    if any(row.stats.std == 0 for row in comparison.baselines):
        lines.append("Equal scores get a wide interval: it allows for runs not yet seen.")
    return [*lines, _SCRIPTED] if comparison.scripted else lines


_SUMMARY_HEADS = ["baseline", "mean", "95% interval", "n", "cost/run", "time/run"]


def _summary(row: BaselineRow) -> list[str]:
    stats = row.stats
    return [
        row.workflow_name,
        points(stats.mean),
        " to ".join(map(points, stats.ci_95)) if stats.ci_95 else "-",
        f"{stats.n} (+{row.unscored} unscored)" if row.unscored else str(stats.n),
        dollars(row.mean_cost_usd),
        duration(row.mean_seconds),
    ]


def _contrast(row: ComparisonRow) -> list[str]:
    p_value = "-" if row.p_value is None else f"{row.p_value:.3f}".replace("0.000", "<0.001")
    return [
        row.workflow_name,
        "-" if row.difference is None else f"{row.difference:+z.1f}",
        f"{p_value} {row.stars}".strip(),
        row.verdict,
    ]


def _print_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for number, head in enumerate(heads):
        is_text = number == 0 or head in ("model", "verdict")
        table.add_column(text(head), justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*(text(cell, _VERDICT_STYLES.get(cell, "")) for cell in row))
    out = console(stderr=False)
    if out.measure(table, options=out.options.update_width(10_000)).maximum <= out.width:
        out.print(table, "")
        return
    for name, *cells in rows:  # Too narrow: a table would split keys and figures.
        facts = (f"  {head}: {cell}" for head, cell in zip(heads[1:], cells, strict=True))
        out.print(text("\n".join([f"{heads[0]}: {name}", *facts, ""])), soft_wrap=True)


def _print_lines(lines: Sequence[str]) -> None:
    for line in lines:
        console(stderr=False).print(text(line))
