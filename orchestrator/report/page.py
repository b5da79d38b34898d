"""Renders the report as one self-contained HTML file."""

from __future__ import annotations

import base64
import gzip
import hashlib
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import jinja2
from markupsafe import Markup

from orchestrator import units
from orchestrator.analysis.failures import find_failures
from orchestrator.analysis.notes import SCRIPTED_NOTICE
from orchestrator.analysis.overview import Overview, RunRow
from orchestrator.analysis.wording import interval_text, verdict_label
from orchestrator.report import charts
from orchestrator.report.ablation import conclusions, parts_table
from orchestrator.report.behaviour_tables import behaviour_tables
from orchestrator.report.cost_tables import split_tables, verdict_table
from orchestrator.report.markdown import printable
from orchestrator.report.matrix import matrix_table
from orchestrator.report.run_details import read_run_details
from orchestrator.report.tables import p_text
from orchestrator.store.timeline import clip

__all__ = ["as_html"]

RUN_CHARACTERS = 200_000
PAGE_CHARACTERS = 300 * RUN_CHARACTERS
_VALUE_CHARACTERS = 5000
_TEMPLATES = Path(__file__).with_name("templates")


def as_html(overview: Overview) -> str:
    comparison, runs = overview.comparison, overview.runs
    numbers = {row.workflow_name: number for number, row in enumerate(comparison.baselines)}
    environment = _environment()
    environment.globals |= {"numbers": numbers, "colours": charts.COLOURS, "comparison": comparison}
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    return environment.get_template("page.html").render(
        overview=overview,
        scripted_notice=SCRIPTED_NOTICE,
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        dots=charts.dot_chart(comparison.baselines, runs),
        costs=charts.cost_chart(comparison.baselines, comparison.matrix),
        matrix=matrix_table(comparison),
        ablations=[
            (each, list(conclusions(each)), charts.effect_charts(each), parts_table(each))
            for each in overview.ablations
        ],
        trends=charts.trend_charts(overview.trends, numbers),
        tasks=sorted({each.run.task or "" for each in runs}),
        failures=find_failures(overview),
        anchors={(each.key, each.run.run_id): each.anchor for each in runs},
        losing_first=sorted(runs, key=lambda each: (each.run.score is None, each.run.score or 0)),
        behaviour=behaviour_tables(comparison),
        cost_verdicts=verdict_table(comparison),
        cost_splits=split_tables(comparison),
        spending=overview.spending,
        packed=list(_compressed_runs(environment.get_template("run.html"), runs)),
        by_task=[{each.task or "": each for each in row.tasks} for row in comparison.baselines],
        criteria=overview.criteria,
        rubrics=overview.rubrics,
    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_sanitise,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(units, name) for name in units.__all__}
    environment.filters |= {
        "p": p_text,
        "interval": interval_text,
        "verdict": verdict_label,
        "tokens": _format_tokens,
        "utc": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M}",
        "spaced": lambda name: name.replace("_", " "),
    }
    environment.globals["points"] = units.points
    return environment


def _sanitise(value: object) -> object:
    """Shorten a value and replace its control characters. Jinja calls this before escaping."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(clip(value, _VALUE_CHARACTERS))
    return "" if value is None else value


def _format_tokens(count: float | None) -> str:
    if count is None:
        return "-"
    if count >= 999_500:
        return f"{count / 1e6:.2f}M"
    return f"{count / 1e3:.3g}k" if count >= 1000 else f"{count:.0f}"


def _compressed_runs(template: jinja2.Template, runs: list[RunRow]) -> Iterator[tuple[str, Markup]]:
    """Yield each run's own HTML, compressed. The browser unpacks it when the run is opened."""
    for row in runs:
        details = read_run_details(row, min(RUN_CHARACTERS, PAGE_CHARACTERS // len(runs)))
        html = template.render(listed=row, run=row.run, run_details=details)
        data = gzip.compress(html.encode(), compresslevel=6, mtime=0)
        yield row.anchor, Markup(base64.b64encode(data).decode())
