"""A report as Markdown, CSV and JSON."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence

from orchestrator.analysis.comparison import SCRIPTED
from orchestrator.analysis.figures import BaselineRow
from orchestrator.report import markdown
from orchestrator.report.overview import Listed, Overview, verdict_words
from orchestrator.report.tables import p_text
from orchestrator.units import dollars, duration, percent, points, signed, span

__all__ = ["as_csv", "as_json", "as_markdown"]

_FORMULA = re.compile(r"(^|;)(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
"""Where a spreadsheet could start one. In many countries it splits a row at semicolons."""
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
    history = [trend.model_dump() for trend in overview.trends]
    whole = overview.comparison.model_dump() | {"history": history, "runs": runs}
    return json.dumps(whole, indent=2) + "\n"


def as_csv(overview: Overview) -> str:
    """Return a row for each run. What is unknown is empty."""
    rows = [{"scripted": overview.comparison.scripted, **_row(each)} for each in overview.runs]
    names = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    out = io.StringIO()
    cells: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    csv.writer(out).writerows(map(_cell, row) for row in cells)
    return out.getvalue()


def as_markdown(overview: Overview) -> str:
    return "\n\n".join(_markdown(overview)) + "\n"


def _row(listed: Listed) -> dict[str, object]:
    run, scoring = listed.run, listed.scoring
    row = {
        "baseline": listed.key,
        "counted": listed.counted,
        "started_at": run.timestamp.isoformat(),
        **run.model_dump(include={*_RUN_FIELDS, "duration_seconds", "detail"}),
        **run.metrics.model_dump(include=set(_METRICS)),
    }
    if scoring:
        row |= {"passed": scoring.passed, "judge_cost_usd": scoring.judge_cost_usd}
        row |= {f"criterion:{each.name}": each.score for each in scoring.criteria}
        for document, ratings in scoring.rubrics.items():
            row |= {f"rubric:{document}:{name}": rating for name, rating in ratings.items()}
    return row


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", markdown.printable(" ".join(value.split())))
    return value


def _markdown(overview: Overview) -> Iterator[str]:
    found, escape = overview.comparison, markdown.escape
    yield f"# {escape(found.benchmark)}"
    if found.scripted:
        yield f"> {SCRIPTED}"
    yield f"**{escape(overview.headline)}**"
    if overview.chosen:
        yield escape(f"Only {', '.join(overview.chosen)}.")
    yield from (escape(row.sentence) for row in found.comparisons)
    heads = ["baseline", "mean", "95% interval", "n", "unscored", "pass", "cost/run", "time/run"]
    yield markdown.table(heads, map(_summary, found.baselines))
    if found.comparisons:
        heads = [f"against {found.against}", "difference", "95% interval", "p", "verdict"]
        contrasts = (
            [r.workflow_name, signed(r.difference), span(r.ci_95), p_text(r), verdict_words(r)]
            for r in found.comparisons
        )
        yield markdown.table(heads, contrasts)
    yield from map(escape, [*found.notes, *overview.caveats])
    rows = found.baselines
    tasks = [{t.task or "(no id)": f"{points(t.mean)} (n={t.n})" for t in r.tasks} for r in rows]
    names = dict.fromkeys(name for each in tasks for name in each)
    grids = {"Tasks": [[name, *(each.get(name, "-") for each in tasks)] for name in names]}
    for title, grid in (("Criteria", overview.criteria), ("Rubrics, 1 to 5", overview.rubrics)):
        grids[title] = [[name, *map(points, means)] for name, means in grid.items()]
    for title, body in grids.items():
        if body:
            yield f"## {title}"
            yield markdown.table(["", *(row.workflow_name for row in rows)], body)
    if moving := [trend for trend in overview.trends if len(trend.batches) > 1]:
        yield "## Trend, over all tasks"
        yield from (escape(note) for trend in moving for note in trend.notes)


def _summary(row: BaselineRow) -> list[str]:
    scores = [points(row.stats.mean), span(row.stats.ci_95, points)]
    counts = [str(row.stats.n), str(row.unscored), percent(row.pass_rate)]
    spent = [dollars(row.mean_cost_usd), duration(row.mean_seconds)]
    return [row.workflow_name, *scores, *counts, *spent]
