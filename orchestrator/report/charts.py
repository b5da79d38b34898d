"""Draws the page's charts as inline SVG that takes its colours from the page's style sheet."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, product
from math import dist, hypot
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from orchestrator.analysis.ablation import AblationResult
from orchestrator.analysis.models import BaselineRow, MatrixSummary
from orchestrator.analysis.overview import RunRow
from orchestrator.analysis.trend import Trend
from orchestrator.bundles import digest
from orchestrator.report.markdown import printable
from orchestrator.units import points, task_name

__all__ = ["COLOURS", "cost_chart", "dot_chart", "effect_charts", "trend_charts"]

_Point = tuple[float, float]

COLOURS = 8
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 38, 14, 12, 46
"""The width and margins, in points. One width suits a phone and half of a desktop's page."""
_DOT_SIZE, _MARKER_SIZE, _MARKER_STEP = 9, 16, 24
_WIDE_RANGE = 10
"""Costs that differ by this factor get a logarithmic axis, to keep the cheap ones apart."""
_CSS_VARIABLES = ["ink", "muted", "line", "card", "good", "bad", *(f"c{n}" for n in range(COLOURS))]
_PALETTE = {name: f"#0102{n:02x}" for n, name in enumerate(_CSS_VARIABLES)}
"""Placeholder colours, which `_inline` replaces with the style sheet's variables."""
_XLINK = "{http://www.w3.org/1999/xlink}href"
_VERDICT_COLOURS = {"helps": "good", "cheaper": "good", "hurts": "bad", "dearer": "bad"}
_EFFECT_HEIGHT = 38
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bench",
    "text.parse_math": False,
    "font.size": 12,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **dict.fromkeys(["xtick.color", "ytick.color", "axes.labelcolor"], _PALETTE["muted"]),
    **{f"{axis}tick.major.pad": 7 for axis in "xy"},
    "text.color": _PALETTE["ink"],
    "grid.color": _PALETTE["line"],
    "axes.axisbelow": True,
    "lines.solid_capstyle": "butt",  # The default cap would make an interval look longer.
}


def dot_chart(rows: Sequence[BaselineRow], runs: Sequence[RunRow]) -> Markup | None:
    """Draw each counted run as a link, above its baseline's mean and interval."""
    counted = [each for each in runs if each.counted]
    if not counted:
        return None
    low = _axis_start([*(each.run.score or 0 for each in counted), *map(_lower_bound, rows)])
    scale = (_WIDTH - 2 * _RIGHT) / (100 - low)
    groups = [[each for each in counted if each.key == row.workflow_name] for row in rows]
    swarms = [_swarm([(each.run.score or 0) * scale for each in group]) for group in groups]
    heights = [max(swarm, default=0) + 56 for swarm in swarms]

    def draw(axes: Axes) -> None:
        top = 0.0
        for number, (row, group, swarm) in enumerate(zip(rows, groups, swarms, strict=True)):
            colour, base = _colour(number), top + heights[number] - 14
            name = f"{_shorten(row.workflow_name, 44)}{'' if group else ': no scores'}"
            _numbered_marker(axes, low + 8 / scale, top + 9, number)
            axes.text(low + 22 / scale, top + 9, name, va="center_baseline")
            if row.shown_interval:
                axes.plot(row.shown_interval, [base] * 2, color=colour, lw=4, alpha=0.45)
            if row.stats.mean is not None:
                axes.plot(row.stats.mean, base, "|", color=_PALETTE["ink"], ms=12, mew=2.5)
            scores = [each.run.score or 0 for each in group]
            dots = axes.scatter(scores, [base - 13 - lift for lift in swarm], _DOT_SIZE**2, colour)
            dots.set(urls=[f"#{each.anchor}" for each in group], edgecolor=_PALETTE["card"], lw=0.7)
            top += heights[number]
        axes.set(xlim=(low, 100), ylim=(top, 0), yticks=[], xlabel="score")
        axes.grid(axis="x")

    titles = {
        f"#{each.anchor}": f"{points(each.run.score)} on {task_name(each.run.task)}"
        for each in counted
    }
    label = "The score of each run. The table of runs gives the same."
    return _chart(draw, sum(heights), label, titles, left=_RIGHT)


def cost_chart(rows: Sequence[BaselineRow], matrix: MatrixSummary | None = None) -> Markup | None:
    """Draw each baseline's mean score against its mean cost, and ring the matrix's choice."""
    placed = [
        (row.mean_cost_usd, row.stats.mean, number, row)
        for number, row in enumerate(rows)
        if row.mean_cost_usd is not None and row.stats.mean is not None
    ]
    if not placed:
        return None

    def draw(axes: Axes) -> None:
        frontier = sorted((cost, mean) for cost, mean, _, row in placed if row.on_frontier)
        if frontier:
            axes.plot(*zip(*frontier, strict=True), ":", color=_PALETTE["muted"], lw=1.2)
        _cost_axis(axes, [cost for cost, *_ in placed])
        axes.set_ylim(_axis_start(list(map(_lower_bound, rows))), 100)
        markers = _moved_apart(axes, [(cost, mean) for cost, mean, *_ in placed])
        for (cost, mean, number, row), (x, y) in zip(placed, markers, strict=True):
            if row.shown_interval:
                axes.plot([cost] * 2, row.shown_interval, color=_colour(number), lw=4, alpha=0.45)
            axes.plot([cost, x], [mean, y], "o-", color=_colour(number), lw=1, ms=4)
            _numbered_marker(axes, x, y, number)
            if matrix and row.workflow_name == matrix.cheapest:
                axes.plot(x, y, "o", ms=22, mfc="none", mec=_PALETTE["ink"], mew=1.5)
        axes.grid()

    label = "Mean score against cost. The table of baselines gives the same."
    return _chart(draw, min(max(75 * len(rows), 160), 380), label, {})


def _cost_axis(axes: Axes, costs: Sequence[float]) -> None:
    low, high = min(costs), max(costs)
    if low > 0 and high >= _WIDE_RANGE * low:
        axes.set(xscale="log", xlim=(low / 1.6, high * 1.6), xlabel="cost of a run, logarithmic")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set(xlim=(0, high * 1.15 or 1), xlabel="cost of a run")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda cost, _: re.sub(r"\.\d$", r"\g<0>0", f"${cost:g}"))
    )


def effect_charts(result: AblationResult) -> list[Markup]:
    """Draw each tested part's effect on the score and, if that is known, on the cost."""
    scores = [
        (part.name, part.effect, part.ci_95, part.verdict)
        for part in result.parts
        if part.effect is not None and part.ci_95 and part.verdict
    ]
    costs = [
        (part.name, part.cost_effect_usd, part.cost_ci_95, part.cost_verdict)
        for part in result.parts
        if part.cost_effect_usd is not None and part.cost_ci_95 and part.cost_verdict
    ]
    charts = [_effect_chart(result.workflow, scores, "points that the part adds to the score")]
    if costs:
        charts.append(_effect_chart(result.workflow, costs, "dollars that the part adds to a run"))
    return charts


def _effect_chart(
    workflow: str, effects: Sequence[tuple[str, float, tuple[float, float], str]], unit: str
) -> Markup:
    """Draw a dot and an interval for each name, size, interval and verdict."""
    reach = 1.05 * max(abs(end) for _, _, interval, _ in effects for end in interval)

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=_PALETTE["muted"], lw=1)
        for row, (name, size, interval, verdict) in enumerate(effects):
            colour = _PALETTE[_VERDICT_COLOURS.get(verdict, "muted")]
            found = "" if verdict == "inconclusive" else f": {verdict}"
            label = axes.text(-reach, row + 0.3, _shorten(name, 44) + found, va="center_baseline")
            label.set_bbox({"color": _PALETTE["card"], "pad": 1})
            axes.plot(interval, [row + 0.75] * 2, color=colour, lw=4, alpha=0.45)
            axes.plot(size, row + 0.75, "o", color=colour, ms=_DOT_SIZE, mec=_PALETTE["card"])
        axes.set(xlim=(-reach, reach), ylim=(len(effects), 0), yticks=[], xlabel=unit)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:+g}" if x else "0"))
        axes.grid(axis="x")

    label = f"For each part of {workflow}, the {unit}. The table of parts gives the same."
    return _chart(draw, _EFFECT_HEIGHT * len(effects), label, {}, left=_RIGHT)


def trend_charts(trends: Sequence[Trend], numbers: Mapping[str, int]) -> list[tuple[Trend, Markup]]:
    """Draw each trend that has several scored batches, all on the same scale."""
    scores = [[row.score for row in each.batches if row.score is not None] for each in trends]
    lowest = min((score for own in scores for score in own), default=0)
    return [
        (trend, _trend_chart(trend, numbers, lowest))
        for trend, own in zip(trends, scores, strict=True)
        if len(own) > 1
    ]


def _trend_chart(trend: Trend, numbers: Mapping[str, int], lowest: float) -> Markup:
    """Draw a workflow's scored batches in their order, and name each version where it begins."""
    batches = [(row, row.score) for row in trend.batches if row.score is not None]

    def draw(axes: Axes) -> None:
        axes.plot([score for _, score in batches], color=_PALETTE["muted"], lw=1)
        for place, (row, score) in enumerate(batches):
            colour = _colour(numbers[row.key]) if row.key in numbers else _PALETTE["muted"]
            axes.plot(place, score, "o", color=colour, ms=8, mec=_PALETTE["card"])
            if row.drop:
                axes.plot(place, score, "o", ms=15, mfc="none", mec=_PALETTE["bad"], mew=1.5)
        ticks: dict[int, str] = {}
        for key, group in groupby(range(len(batches)), lambda place: batches[place][0].key):
            place = next(group)
            has_room = not ticks or place - max(ticks) >= len(batches) / 7
            if has_room:
                ticks[place] = _shorten(key.removeprefix(f"{trend.workflow}-"), 9)
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set(xlim=(-0.5, len(batches) - 0.5), ylim=(_axis_start([lowest]), 100))
        axes.set_xlabel("batches, oldest first")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")

    return _chart(draw, 110, f"The scores of {trend.workflow}. Its table gives the same.", {})


def _chart(
    draw: Callable[[Axes], None],
    height: float,
    label: str,
    titles: Mapping[str, str],
    left: int = _LEFT,
) -> Markup:
    full_height, out = height + _TOP + _BOTTOM, io.BytesIO()
    # The defaults come first, because a matplotlibrc of the user's has been read by now.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Missing glyphs do not matter, because the browser draws the text.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")
        figure = Figure((_WIDTH / 72, full_height / 72))
        box = (
            left / _WIDTH,
            _BOTTOM / full_height,
            1 - (left + _RIGHT) / _WIDTH,
            height / full_height,
        )
        axes = figure.add_axes(box)
        draw(axes)
        for artist in axes.get_children():
            artist.set_clip_on(False)
        figure.savefig(out, format="svg", transparent=True)
    return _inline(ElementTree.fromstring(out.getvalue()), label, titles)


def _inline(svg: ElementTree.Element, label: str, titles: Mapping[str, str]) -> Markup:
    """Adapt an SVG document to the page: give it unique ids, and the page's colours and font."""
    variables = {paint: f"var(--{name})" for name, paint in _PALETTE.items()}
    prefix = f"m{digest(label)[:8]}"
    for element in list(svg.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [each for each in element if not each.tag.endswith(("}metadata", "}style"))]
        if (name := element.attrib.pop("id", None)) and element.tag == "path":
            element.set("id", prefix + name)
        if style := element.get("style"):
            style = re.sub(r"font-family:[^;]*;?", "", style)
            element.set("style", re.sub(r"#\w{6}", lambda m: variables.get(m[0], m[0]), style))
        target = element.attrib.pop(_XLINK, None)
        if target and element.tag == "a":
            # Keyboard users reach the same runs through the table.
            element.attrib = {"href": target, "tabindex": "-1"}
            ElementTree.SubElement(element, "title").text = printable(titles[target])
        elif target:
            element.set("href", f"#{prefix}{target[1:]}")
    svg.attrib = {"viewBox": svg.attrib["viewBox"], "role": "img", "aria-label": printable(label)}
    return Markup(ElementTree.tostring(svg, "unicode"))


def _swarm(places: Sequence[float]) -> list[float]:
    """Return how far to lift each dot so that none hides another. A tall stack is squeezed."""
    levels: list[float] = []
    lifts = [0] * len(places)
    for index in sorted(range(len(places)), key=places.__getitem__):
        free = (n for n, last in enumerate(levels) if places[index] - last >= _DOT_SIZE)
        lifts[index] = level = next(free, len(levels))
        levels[level : level + 1] = [places[index]]
    step = min(_DOT_SIZE, max(72 / max(len(levels), 1), 3))
    return [lift * step for lift in lifts]


def _moved_apart(axes: Axes, places: Sequence[_Point]) -> list[_Point]:
    """Return where to draw numbered markers, so that none hides another."""
    pixels = axes.figure.dpi / 72
    steps = [n * _MARKER_STEP * pixels for n in range(-10, 11)]
    moves = sorted(product(steps, steps), key=lambda move: (hypot(*move), abs(move[1])))
    room, taken = axes.bbox.padded(1), list[_Point]()
    for x, y in axes.transData.transform(places):
        near = ((x + right, y + up) for right, up in moves if room.contains(x + right, y + up))
        free = (p for p in near if all(dist(p, each) >= _MARKER_SIZE * pixels for each in taken))
        taken.append(next(free, (x, y)))
    return [(x, y) for x, y in axes.transData.inverted().transform(taken)]


def _numbered_marker(axes: Axes, x: float, y: float, number: int) -> None:
    axes.plot(x, y, "o", color=_colour(number), ms=_MARKER_SIZE, mew=0, zorder=3 + number)
    axes.text(x, y, str(number + 1), ha="center", va="center_baseline").set(
        color=_PALETTE["card"], size=10, weight="bold", zorder=3.5 + number
    )


def _colour(number: int) -> str:
    return _PALETTE[f"c{number % COLOURS}"]


def _lower_bound(row: BaselineRow) -> float:
    known = [row.stats.mean, *(row.shown_interval or ())]
    return min((each for each in known if each is not None), default=100)


def _axis_start(scores: Sequence[float]) -> int:
    """Return where an axis of scores starts. It spans 40 points or more."""
    return max(0, min(60, int(min(scores) // 20 * 20)))


def _shorten(text: str, limit: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[: limit // 2 - 1]}\u2026{line[-limit // 2 :]}"
