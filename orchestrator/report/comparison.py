"""Baselines side by side: the figures behind `list` and `compare`, worked out from raw runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Literal

from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import nearest
from orchestrator.errors import ConfigError
from orchestrator.stats.estimates import ALPHA, difference, holm, summarise
from orchestrator.store.records import Baseline, Run, changed_fields
from sandbox.contract import BaseSchema

__all__ = ["BaselineRow", "Comparison", "ComparisonRow", "compare"]

_TASK_FIELDS = ("task prompt", "brief", "commit", "kind")
"""Work that differs in these is not work on the same task."""


class Stats(BaseSchema):
    mean: float | None
    std: float | None
    ci_95: tuple[float, float] | None
    n: int


class BaselineRow(BaseSchema):
    workflow_name: str
    """The baseline's key."""
    model: str | None
    stats: Stats
    unscored: int
    mean_cost_usd: float | None
    mean_seconds: float | None
    updated_at: str | None


class ComparisonRow(BaseSchema):
    workflow_name: str
    against: str
    difference: float | None = None
    p_value: float | None = None
    stars: str = ""
    verdict: Literal["better", "worse", "inconclusive"] = "inconclusive"


class Comparison(BaseSchema):
    benchmark: str
    scripted: bool
    against: str | None
    highest_mean: list[str]
    baselines: list[BaselineRow]
    comparisons: list[ComparisonRow]
    notes: list[str]


def compare(
    benchmark: Benchmark, baselines: Mapping[str, Baseline], against: str | None, *, scripted: bool
) -> Comparison:
    """Compare every baseline with `against`: by default `direct`, else the oldest."""
    if against is not None and against not in baselines:
        hint = nearest(against, baselines)
        raise ConfigError(f"--against: there is no baseline `{against}`. {hint}")
    if len(benchmark.tasks) == 1:
        baselines = {key: _with_task(b, benchmark.tasks[0].id) for key, b in baselines.items()}
    against = against or _default_reference(benchmark, baselines)
    notes: list[str] = []
    keys = sorted(baselines, key=lambda key: key != against)
    rows = [_summarise(key, baselines[key], notes) for key in keys]
    contrasts = [_contrast(key, keys[0], baselines, notes) for key in keys[1:]]
    _decide([row for row in contrasts if row.p_value is not None])
    means = {row.workflow_name: round(row.stats.mean or 0, 6) for row in rows if row.stats.n}
    return Comparison(
        benchmark=benchmark.name,
        scripted=scripted,
        against=against,
        highest_mean=[key for key, mean in means.items() if mean == max(means.values())],
        baselines=rows,
        comparisons=contrasts,
        notes=notes,
    )


def _with_task(baseline: Baseline, task: str) -> Baseline:
    runs = [run if run.task else run.model_copy(update={"task": task}) for run in baseline.runs]
    return baseline.model_copy(update={"runs": runs})


def _default_reference(benchmark: Benchmark, baselines: Mapping[str, Baseline]) -> str | None:
    scored = [key for key, baseline in baselines.items() if baseline.scores()]
    by_age = sorted(scored, key=lambda key: min(run.timestamp for run in baselines[key].runs))
    preferred = [
        *(each.key for each in benchmark.workflows if each.name == "direct"),
        *(key for key in reversed(by_age) if baselines[key].workflow_name == "direct"),
        *(each.key for each in benchmark.workflows if each.type == "direct"),
        *by_age,
    ]
    return next((key for key in preferred if key in scored), next(iter(baselines), None))


def _summarise(key: str, baseline: Baseline, notes: list[str]) -> BaselineRow:
    groups = list(baseline.scored_alike().values())
    summary = summarise(list(baseline.scores().values()))
    unscored = sum(run.score is None for run in baseline.runs)
    if unlike := len(baseline.runs) - unscored - summary.n:
        notes.append(f"{key}: {unlike} older run(s) left out, scored by other criteria or judge.")
    # A benchmark without criteria still has costs and times.
    groups = groups or [[run for run in baseline.runs if run.status == "completed"]]
    return BaselineRow(
        workflow_name=key,
        model=baseline.model,
        stats=Stats(**summary._asdict()),
        unscored=unscored,
        mean_cost_usd=_mean(_mean(run.metrics.total_cost_usd for run in runs) for runs in groups),
        mean_seconds=_mean(_mean(run.duration_seconds for run in runs) for runs in groups),
        updated_at=baseline.updated_at.isoformat() if baseline.updated_at else None,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    """Return None if any value is unknown: the mean of the rest would pass for that of all."""
    everything = list(values)
    known = [value for value in everything if value is not None]
    return fmean(known) if known and len(known) == len(everything) else None


def _contrast(
    key: str, against: str, baselines: Mapping[str, Baseline], notes: list[str]
) -> ComparisonRow:
    row = ComparisonRow(workflow_name=key, against=against)
    ours, theirs = baselines[key], baselines[against]
    our_scores, their_scores = ours.scores(), theirs.scores()
    tasks = [task for task in our_scores if task in their_scores]
    if not tasks:
        notes.append(f"{key} and {against} have no scored task in common.")
        return row
    if our_scores.keys() != their_scores.keys():
        notes.append(f"{key} is compared with {against} on their {len(tasks)} common task(s).")
    row.difference, row.p_value = difference(
        [our_scores[task] for task in tasks], [their_scores[task] for task in tasks]
    )
    our_runs, their_runs = ours.scored_alike(), theirs.scored_alike()
    pairs = [(our_runs[task][0], their_runs[task][0]) for task in tasks]
    if unlike := sorted({field for a, b in pairs for field in _unlike(ours, a, theirs, b)}):
        notes.append(f"{key} gets no verdict: it differs from {against} in {', '.join(unlike)}.")
        row.p_value = None
    elif any(bool(a.scorings) != bool(b.scorings) for a, b in pairs):
        notes.append(f"It is not recorded whether {key} and {against} were scored alike.")
    return row


def _unlike(ours: Baseline, our_run: Run, theirs: Baseline, their_run: Run) -> list[str]:
    def changed(our_digest: str | None, their_digest: str | None) -> list[str]:
        a, b = ours.fingerprints.get(our_digest or ""), theirs.fingerprints.get(their_digest or "")
        return changed_fields(a, b) if a and b else []

    work = changed(our_run.work_fingerprint, their_run.work_fingerprint)
    scoring = changed(our_run.scoring_fingerprint, their_run.scoring_fingerprint)
    return [field for field in work if field in _TASK_FIELDS] + scoring


def _decide(rows: list[ComparisonRow]) -> None:
    for row, p_value in zip(rows, holm([row.p_value or 0 for row in rows]), strict=True):
        row.p_value = p_value
        row.stars = "*" * sum(p_value < level for level in (ALPHA, 0.01, 0.001))
        if row.stars and row.difference:
            row.verdict = "better" if row.difference > 0 else "worse"
