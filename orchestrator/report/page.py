"""The report as one HTML file that needs nothing else."""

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
from orchestrator.analysis.comparison import SCRIPTED
from orchestrator.report import charts
from orchestrator.report.dossier import dossier
from orchestrator.report.markdown import printable
from orchestrator.report.overview import Listed, Overview, verdict_words
from orchestrator.report.spending import SPLITS, split
from orchestrator.report.tables import p_text
from orchestrator.store.timeline import clip

__all__ = ["as_html"]

RUN_CHARACTERS = 200_000
PAGE_CHARACTERS = 300 * RUN_CHARACTERS
_VALUE_CHARACTERS = 5000
_FOLDER = Path(__file__).with_name("templates")


def as_html(overview: Overview) -> str:
    found, runs = overview.comparison, overview.runs
    numbers = {row.workflow_name: number for number, row in enumerate(found.baselines)}
    environment = _environment()
    environment.globals |= {"numbers": numbers, "colours": charts.COLOURS, "found": found}
    script = (_FOLDER / "page.js").read_text("utf-8")
    scores = {
        t.workflow: [b.score for b in t.batches if b.score is not None] for t in overview.trends
    }
    lowest = min((score for each in scores.values() for score in each), default=0)
    return environment.get_template("page.html").render(
        overview=overview,
        scripted_notice=SCRIPTED,
        style=Markup((_FOLDER / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        dots=charts.dot_chart(found.baselines, runs),
        costs=charts.cost_chart(found.baselines),
        trends=[
            (trend, charts.trend_chart(trend, numbers, lowest))
            for trend in overview.trends
            if len(scores[trend.workflow]) > 1
        ],
        tasks=sorted({each.run.task or "" for each in runs}),
        spending=dict(_spending(overview)),
        packed=list(_packed(environment.get_template("run.html"), runs)),
        by_task=[{each.task or "": each for each in row.tasks} for row in found.baselines],
        criteria=overview.criteria,
        rubrics=overview.rubrics,
    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(units, name) for name in units.__all__}
    environment.filters |= {
        "p": p_text,
        "verdict": verdict_words,
        "tokens": _tokens,
        "utc": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M}",
        "spaced": lambda name: name.replace("_", " "),
    }
    environment.globals["points"] = units.points
    return environment


def _shown(value: object) -> object:
    """Every value passes here before it is escaped, to lose its bulk and control characters."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(clip(value, _VALUE_CHARACTERS))
    return "" if value is None else value


def _tokens(count: float | None) -> str:
    if count is None:
        return "-"
    if count >= 999_500:
        return f"{count / 1e6:.2f}M"
    return f"{count / 1e3:.3g}k" if count >= 1000 else f"{count:.0f}"


def _spending(overview: Overview) -> Iterator[tuple[str, dict[str, dict[str, float] | None]]]:
    keys = [row.workflow_name for row in overview.comparison.baselines]
    runs = {key: [each for each in overview.runs if each.key == key] for key in keys}
    for title, how in SPLITS.items():
        parts = {key: split(own, how) for key, own in runs.items()}
        if any(parts.values()):
            yield title, parts


def _packed(template: jinja2.Template, runs: list[Listed]) -> Iterator[tuple[str, Markup]]:
    """Yield each run's own HTML, compressed. The browser unpacks it when the run is opened."""
    for listed in runs:
        room = min(RUN_CHARACTERS, PAGE_CHARACTERS // len(runs))
        html = template.render(listed=listed, run=listed.run, dossier=dossier(listed, room))
        data = gzip.compress(html.encode(), compresslevel=6, mtime=0)
        yield listed.anchor, Markup(base64.b64encode(data).decode())
