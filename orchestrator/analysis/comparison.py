"""Baselines side by side: the figures behind `list` and `compare`, worked out from raw runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean

from orchestrator.analysis import measures
from orchestrator.analysis.contrast import contrast, notes_on
from orchestrator.analysis.figures import (
    BaselineRow,
    Comparison,
    ComparisonRow,
    Method,
    Stats,
    TaskResult,
)
from orchestrator.analysis.matching import Side, default_reference, match, require_key, sides_of
from orchestrator.config.benchmark import Benchmark
from orchestrator.stats.estimates import bootstrap, summarise
from orchestrator.store.baseline import Baseline, ByTask, readings, scores_of
from orchestrator.store.history import rubric_means
from orchestrator.store.scorings import Scoring
from orchestrator.units import counted

__all__ = ["SCRIPTED", "BaselineRow", "Comparison", "ComparisonRow", "compare"]

SCRIPTED = (
    "The model was scripted: these figures show that the machinery works, and nothing about any"
    " workflow's quality. Nothing was billed."
)
_SMALL = 10


def compare(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    against: str | None,
    *,
    scripted: bool,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    method: Method = "t",
    details: bool = True,
) -> Comparison:
    """Compare every baseline with `against`: by default `direct`, else the oldest.

    Args:
        tasks: Use only these tasks and those with one of the `tags`. By default, all.
        method: How the baselines' own intervals are made. No verdict depends on it.
        details: Whether to work out the differences in pass rate, criteria, cost and time.
    """
    if against is not None:
        require_key("--against", against, baselines)
    sides = sides_of(benchmark, baselines, tasks, tags)
    against = against or default_reference(benchmark, sides) or next(iter(sides), None)
    ordered = sorted(sides.values(), key=lambda side: side.key != against)
    rows = [_summarise(side, method) for side in ordered]
    matches = [match(side, ordered[0]) for side in ordered[1:]]
    tested = max(1, sum(bool(runs.ours) and not runs.unlike for runs in matches))
    contrasts, notes = [], []
    for side, runs in zip(ordered[1:], matches, strict=True):
        contrasts.append(
            contrast(side, ordered[0], runs, tested, benchmark.min_difference, details=details)
        )
        notes += notes_on(contrasts[-1], side, ordered[0], runs)
    _mark_frontier([row for row in rows if _alike(sides[row.workflow_name], ordered[0])])
    return Comparison(
        benchmark=benchmark.name,
        scripted=scripted,
        method=method,
        min_difference=benchmark.min_difference,
        against=against,
        highest_mean=_highest(rows, sides),
        baselines=rows,
        comparisons=contrasts,
        notes=notes,
        caveats=_caveats(rows, method) + [SCRIPTED] * scripted,
    )


def _summarise(side: Side, method: Method) -> BaselineRow:
    baseline, runs = side.baseline, side.runs
    scores = {task: scores_of(group) for task, group in runs.items()}
    summary = (bootstrap if method == "bootstrap" else summarise)(list(scores.values()))
    passes = measures.values(runs, measures.passed)
    pass_rate = summarise(list(passes.values()))
    scoreless = [run for run in baseline.runs if run.score is None]
    unscored = sum(not any(readings(run)) for run in scoreless)
    # A benchmark without criteria still has costs and times.
    spent = runs or {None: [run for run in baseline.runs if run.status == "completed"]}
    return BaselineRow(
        workflow_name=side.key,
        model=baseline.model,
        stats=Stats(**summary._asdict()),
        unscored=unscored,
        scored_otherwise=len(baseline.runs) - unscored - summary.n,
        failed_rescorings=len(scoreless) - unscored,
        pass_rate=pass_rate.mean,
        pass_rate_ci_95=pass_rate.ci_95,
        criteria={
            name: fmean(map(fmean, values.values()))
            for name, values in measures.criteria(runs).items()
        },
        rubrics=rubric_means(each.rubrics for each in _rated_alike(spent)),
        mean_cost_usd=measures.mean(spent, measures.cost),
        mean_seconds=measures.mean(spent, measures.seconds),
        mean_tokens=measures.mean(spent, measures.tokens),
        tasks=[
            TaskResult(
                task=task,
                mean=fmean(group),
                n=len(group),
                passes=passes[task].count(100) if task in passes else None,
                scores=group,
            )
            for task, group in scores.items()
        ],
        updated_at=baseline.updated_at.isoformat() if baseline.updated_at else None,
    )


def _rated_alike(runs: ByTask) -> list[Scoring]:
    """Leave out the ratings under other rubrics than a task's newest."""
    kept: list[Scoring] = []
    for group in runs.values():
        scorings = [run.scorings[-1] for run in reversed(group) if run.scorings]
        newest = next(filter(None, (each.rubrics_fingerprint for each in scorings)), None)
        kept += (each for each in scorings if each.rubrics_fingerprint in (newest, None))
    return kept


def _alike(a: Side, b: Side) -> bool:
    """Return whether the two sides' own means are of the same tasks, scored alike."""
    runs = match(a, b)
    return a.runs.keys() == b.runs.keys() and not runs.unlike and not runs.earlier_scoring


def _highest(rows: list[BaselineRow], sides: Mapping[str, Side]) -> list[str]:
    means = {row.workflow_name: round(row.stats.mean or 0, 6) for row in rows if row.stats.n}
    if not all(_alike(sides[a], sides[b]) for a, b in combinations(means, 2)):
        return []
    return [key for key, mean in means.items() if mean == max(means.values())]


def _mark_frontier(rows: list[BaselineRow]) -> None:
    ranked = [
        (row, (round(row.stats.mean, 6), -round(row.mean_cost_usd, 9)))
        for row in rows
        if row.stats.mean is not None and row.mean_cost_usd is not None
    ]
    for row, own in ranked if len(ranked) > 1 else ():
        row.on_frontier = not any(
            other != own and other[0] >= own[0] and other[1] >= own[1] for _, other in ranked
        )


def _caveats(rows: list[BaselineRow], method: Method) -> list[str]:
    lines = []
    for row in rows:
        key = row.workflow_name
        if row.scored_otherwise:
            older = counted(row.scored_otherwise, "older run")
            lines.append(f"{key}: {older} left out, scored another way.")
        if row.failed_rescorings:
            lines.append(
                f"{key}: rescoring failed for {counted(row.failed_rescorings, 'run')}, so an"
                " earlier scoring stands. Try `bench rescore` again."
            )
    if method == "bootstrap":
        lines.append(
            "The bootstrap's intervals are too narrow: at 5 runs, about one in six misses the true"
            " mean. Differences and verdicts do not use them."
        )
    if any(row.stats.std == 0 for row in rows):
        lines.append("Equal scores get a wide interval: it allows for runs not yet seen.")
    if any(0 < row.stats.n < _SMALL for row in rows):
        lines.append(
            f"Under {_SMALL} runs, a rare crash often goes unseen, and no interval shows it."
        )
    return lines
