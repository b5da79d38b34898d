"""Baselines side by side: the figures behind `list` and `compare`, worked out from raw runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import combinations
from statistics import fmean
from typing import Literal

from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import nearest
from orchestrator.errors import ConfigError
from orchestrator.stats.estimates import ALPHA, difference, holm, summarise
from orchestrator.store.baseline import Baseline
from orchestrator.store.fields import changed_fields
from sandbox.contract import BaseSchema

__all__ = ["BaselineRow", "Comparison", "ComparisonRow", "compare"]

_TASK_FIELDS = ("task prompt", "brief", "commit", "kind")
"""Work that differs in these is not work on the same task."""
_SURROUNDINGS = ("Claude Code version", "harness behaviour", "image recipe", "network", "developer")
"""These are not the workflow's choice, so a difference in them is worth a note."""
_FEW_RUNS = 5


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
    scored_otherwise: int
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
    rows = [_summarise(key, baselines[key]) for key in keys]
    contrasts = [_contrast(key, keys[0], baselines, notes) for key in keys[1:]]
    _decide([row for row in contrasts if row.p_value is not None])
    sizes = {row.workflow_name: row.stats.n for row in rows}
    for row in contrasts:
        fewer, more = sorted([sizes[row.workflow_name], sizes[row.against]])
        if row.stars and (fewer < _FEW_RUNS or more > 2 * fewer):
            doubt = f"{fewer} runs against {more} can hide rare failures, and make p too small"
            notes.append(f"{row.workflow_name}: {doubt}.")
    return Comparison(
        benchmark=benchmark.name,
        scripted=scripted,
        against=against,
        highest_mean=_highest(rows, baselines),
        baselines=rows,
        comparisons=contrasts,
        notes=notes,
    )


def _highest(rows: list[BaselineRow], baselines: Mapping[str, Baseline]) -> list[str]:
    """Return no name unless the means are of the same tasks, scored alike."""
    means = {row.workflow_name: round(row.stats.mean or 0, 6) for row in rows if row.stats.n}
    for a, b in combinations([baselines[key] for key in means], 2):
        if a.scores().keys() != b.scores().keys() or _unlike(a, b) - set(_SURROUNDINGS):
            return []
    return [key for key, mean in means.items() if mean == max(means.values())]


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


def _summarise(key: str, baseline: Baseline) -> BaselineRow:
    groups = list(baseline.scored_alike().values())
    summary = summarise(list(baseline.scores().values()))
    unscored = sum(run.score is None for run in baseline.runs)
    # A benchmark without criteria still has costs and times.
    groups = groups or [[run for run in baseline.runs if run.status == "completed"]]
    return BaselineRow(
        workflow_name=key,
        model=baseline.model,
        stats=Stats(**summary._asdict()),
        unscored=unscored,
        scored_otherwise=len(baseline.runs) - unscored - summary.n,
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
    unlike = _unlike(ours, theirs)
    if decisive := ", ".join(sorted(unlike - set(_SURROUNDINGS))):
        notes.append(f"{key} gets no verdict: it differs from {against} in {decisive}.")
        row.p_value = None
    elif unlike:
        notes.append(f"{key} also differs from {against} in {', '.join(sorted(unlike))}.")
    elif bool(ours.fingerprints) != bool(theirs.fingerprints):
        notes.append(f"It is not recorded whether {key} and {against} were scored alike.")
    return row


def _unlike(ours: Baseline, theirs: Baseline) -> set[str]:
    """Return what differs on the common tasks, besides the workflows themselves."""

    def changed(our_digest: str | None, their_digest: str | None) -> set[str]:
        a, b = ours.fingerprints.get(our_digest or ""), theirs.fingerprints.get(their_digest or "")
        return set(changed_fields(a, b)) if a and b else set()

    fields: set[str] = set()
    our_runs, their_runs = ours.scored_alike(), theirs.scored_alike()
    for task in our_runs.keys() & their_runs.keys():
        a, b = our_runs[task][0], their_runs[task][0]
        fields |= changed(a.work_fingerprint, b.work_fingerprint) & {*_TASK_FIELDS, *_SURROUNDINGS}
        fields |= changed(a.scoring_fingerprint, b.scoring_fingerprint)
    return fields


def _decide(rows: list[ComparisonRow]) -> None:
    for row, p_value in zip(rows, holm([row.p_value or 0 for row in rows]), strict=True):
        row.p_value = p_value
        row.stars = "*" * sum(p_value < level for level in (ALPHA, 0.01, 0.001))
        if row.stars and row.difference:
            row.verdict = "better" if row.difference > 0 else "worse"
