"""Prints a workflow's batches over time."""

from __future__ import annotations

from orchestrator.analysis.trend import Trend
from orchestrator.report.tables import print_lines, print_table
from orchestrator.units import dollars, percent, points

__all__ = ["print_trend"]


def print_trend(trend: Trend) -> None:
    rated = (name for row in trend.batches for name in row.rubrics if row.mean_rating(name))
    documents = list(dict.fromkeys(rated))
    rows = [
        [
            row.timestamp[:16].replace("T", " "),
            row.key,
            f"{row.n} (+{row.unscored} unscored)" if row.unscored else str(row.n),
            str(row.tasks),
            points(row.score),
            percent(row.pass_rate),
            *(points(row.mean_rating(document)) for document in documents),
            dollars(row.mean_cost_usd),
            "drop" if row.drop else "",
        ]
        for row in trend.batches
    ]
    ratings = [f"{document} rubric" for document in documents]
    heads = ["batch (UTC)", "baseline", "n", "tasks", "score", "pass", *ratings, "cost/run", "flag"]
    print_table(heads, rows)
    print_lines([*trend.notes, ""])
