"""Renders a report as Markdown, CSV and JSON."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence

from orchestrator.analysis.failures import find_failures
from orchestrator.analysis.models import BaselineRow, ComparisonRow
from orchestrator.analysis.notes import SCRIPTED_NOTICE
from orchestrator.analysis.overview import Overview, RunRow
from orchestrator.analysis.wording import OLDER_VERSIONS, interval_text, verdict_label
from orchestrator.report import markdown
from orchestrator.report.ablation import conclusions, parts_table
from orchestrator.report.behaviour_tables import behaviour_tables
from orchestrator.report.cost_tables import CostTable, split_tables, verdict_table
from orchestrator.report.failures import as_markdown as failures_as_markdown
from orchestrator.report.matrix import matrix_table
from orchestrator.report.tables import p_text
from orchestrator.units import dollars, duration, percent, points, signed, span, task_name

__all__ = ["as_csv", "as_json", "as_markdown"]

_FORMULA = re.compile(r"(^|;)(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
"""Matches where a spreadsheet could start a formula. Many locales split a row at semicolons."""
_RUN_FIELDS = ("task", "run_id", "kind", "outcome", "termination_reason", "score")
_METRICS = ("total_cost_usd", "total_tokens", "turn_count", "prompt_count")
_COLUMNS = (
    *("scripted", "baseline", *_RUN_FIELDS, "counted", "passed", "started_at", "duration_seconds"),
    *(*_METRICS, "judge_cost_usd", "detail"),
)


def as_json(overview: Overview) -> str:
    runs = [
        {"baseline": each.key, "counted": each.counted, **each.run.model_dump(mode="json")}
        for each in overview.runs
    ]
    failures = [each.model_dump() for each in find_failures(overview)]
    history = [trend.model_dump() for trend in overview.trends]
    report = overview.comparison.model_dump() | {
        "history": history,
        "failures": failures,
        "runs": runs,
        "ablations": [each.model_dump() for each in overview.ablations],
    }
    return json.dumps(report, indent=2) + "\n"


def as_csv(overview: Overview) -> str:
    """Return a row for each run. An unknown value is an empty cell."""
    rows = [{"scripted": overview.comparison.scripted, **_csv_row(each)} for each in overview.runs]
    names = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    out = io.StringIO()
    cells: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(out).writerows(map(_csv_cell, row) for row in cells)
    return out.getvalue()


def as_markdown(overview: Overview) -> str:
    return "\n\n".join([*_markdown_summary(overview), *_markdown_sections(overview)]) + "\n"


def _csv_row(run_row: RunRow) -> dict[str, object]:
    run, scoring = run_row.run, run_row.scoring
    row = {
        "baseline": run_row.key,
        "counted": run_row.counted,
        "started_at": run.timestamp.isoformat(),
        **run.model_dump(include={*_RUN_FIELDS, "duration_seconds", "detail"}),
        **run.metrics.model_dump(include=set(_METRICS)),
    }
    if scoring:
        row |= {"passed": scoring.is_pass, "judge_cost_usd": scoring.judge_cost_usd}
        row |= {f"criterion:{each.name}": each.score for each in scoring.criteria}
        for document, ratings in scoring.rubrics.items():
            row |= {f"rubric:{document}:{name}": rating for name, rating in ratings.items()}
    return row


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", markdown.printable(" ".join(value.split())))
    return value


def _markdown_summary(overview: Overview) -> Iterator[str]:
    comparison, escape = overview.comparison, markdown.escape
    yield f"# {escape(comparison.benchmark)}"
    if comparison.scripted:
        yield f"> {SCRIPTED_NOTICE}"
    yield from map(escape, comparison.decisions)
    yield f"**{escape(overview.headline)}**"
    if overview.filters:
        yield escape(f"Only {', '.join(overview.filters)}.")
    yield from (escape(line) for row in comparison.leading for line in row.statements)
    heads = ["baseline", "mean", "95% interval", "n", "unscored", "pass", "cost/run", "time/run"]
    yield markdown.table(heads, map(_baseline_cells, comparison.baselines))
    if comparison.comparisons:
        heads = [f"against {comparison.against}", "difference", "95% interval", "p", "verdict"]
        yield markdown.table(heads, map(_comparison_cells, comparison.leading))
    if cells := matrix_table(comparison):
        yield from _markdown_cost_table(cells)
    for table in behaviour_tables(comparison):
        yield from _markdown_cost_table(table)
    if costs := verdict_table(comparison):
        yield from _markdown_cost_table(costs)
    if comparison.older:
        yield f"{OLDER_VERSIONS}:"
        yield markdown.table(heads, map(_comparison_cells, comparison.older))
    yield from map(escape, [*comparison.notes, *overview.caveats])


def _markdown_sections(overview: Overview) -> Iterator[str]:
    baselines = overview.comparison.baselines
    for ablation in overview.ablations:
        yield f"## The parts of {markdown.escape(ablation.workflow)}"
        yield from map(markdown.escape, conclusions(ablation))
        yield from _markdown_cost_table(parts_table(ablation))
    yield from failures_as_markdown(find_failures(overview))
    if splits := split_tables(overview.comparison):
        yield "## Where the money went"
        yield from (block for table in splits for block in _markdown_cost_table(table))
    tables = {"Tasks": _task_rows(baselines)}
    for title, grid in (("Criteria", overview.criteria), ("Rubrics, 1 to 5", overview.rubrics)):
        tables[title] = [[name, *map(points, means)] for name, means in grid.items()]
    for title, rows in tables.items():
        if rows:
            yield f"## {title}"
            yield markdown.table(["", *(each.workflow_name for each in baselines)], rows)
    if trends := [trend for trend in overview.trends if len(trend.batches) > 1]:
        yield "## Trend, over all tasks"
        yield from (markdown.escape(note) for trend in trends for note in trend.notes)


def _markdown_cost_table(table: CostTable) -> Iterator[str]:
    if table.title:
        yield markdown.escape(f"{table.title}:")
    yield markdown.table(table.heads, table.rows)
    yield from map(markdown.escape, table.notes)


def _task_rows(baselines: Sequence[BaselineRow]) -> list[list[str]]:
    columns = [
        {task_name(each.task): f"{points(each.mean)} (n={each.n})" for each in row.tasks}
        for row in baselines
    ]
    tasks = dict.fromkeys(task for column in columns for task in column)
    return [[task, *(column.get(task, "-") for column in columns)] for task in tasks]


def _comparison_cells(row: ComparisonRow) -> list[str]:
    figures = [signed(row.difference), span(row.ci_95), p_text(row)]
    return [row.workflow_name, *figures, verdict_label(row)]


def _baseline_cells(row: BaselineRow) -> list[str]:
    scores = [points(row.stats.mean), interval_text(row)]
    counts = [str(row.stats.n), str(row.unscored), percent(row.pass_rate)]
    spent = [dollars(row.mean_cost_usd), duration(row.mean_seconds)]
    return [row.workflow_name, *scores, *counts, *spent]
