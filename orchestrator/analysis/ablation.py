"""Works out what an ablation's runs show: each part's effect, and how the lean workflow fared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Literal, NamedTuple

from orchestrator.analysis import measures
from orchestrator.analysis.matching import ScoredBaseline, match_runs
from orchestrator.analysis.models import ComparisonRow, Usage
from orchestrator.analysis.pair import compare_pair
from orchestrator.analysis.screening import screened
from orchestrator.base_schema import BaseSchema
from orchestrator.stats.factorial import Effect, cost_effects, is_worth_keeping, score_effects
from orchestrator.stats.ratios import CostVerdict
from orchestrator.stats.sequential import default_cap
from orchestrator.store.ablations import (
    Ablation,
    ChosenPart,
    PartKind,
    StoredPatch,
    stored_ablations,
)
from orchestrator.store.baseline import Baseline
from orchestrator.store.results import Results

__all__ = [
    "AblationResult",
    "PartRow",
    "confirmation_cap",
    "newest_ablations",
    "parts_to_leave_out",
    "summarise_ablation",
]

PartVerdict = Literal["helps", "hurts", "inconclusive"]
Outcome = Literal["confirmed", "worse", "unconfirmed"]
_VERDICTS: dict[int, PartVerdict] = {1: "helps", -1: "hurts", 0: "inconclusive"}
_COST_VERDICTS: dict[int, CostVerdict] = {1: "dearer", -1: "cheaper", 0: "inconclusive"}


class PartRow(BaseSchema):
    """One part or group. An effect is the mean with the part minus the mean without it."""

    name: str
    kind: PartKind
    tokens: int | None
    """An estimate of what the part adds to every request."""
    effect: float | None = None
    ci_95: tuple[float, float] | None = None
    verdict: PartVerdict | None = None
    """None if the part was not tested."""
    cost_effect_usd: float | None = None
    cost_ci_95: tuple[float, float] | None = None
    cost_verdict: CostVerdict | None = None
    usage: Usage | None
    held_fixed: str | None
    members: list[str]
    in_lean: bool | None = None


class Plan(BaseSchema):
    """The size and the cost of an ablation, as known before it starts."""

    arms: int
    tasks: int
    runs: int
    runs_one_at_a_time: int
    """The runs that leaving out one part at a time would take for the same precision."""
    expected_cost_usd: float | None
    worst_cost_usd: float | None
    most_confirmation_runs: int
    most_confirmation_cost_usd: float | None


class Lean(BaseSchema):
    left_out: list[str]
    outcome: Outcome
    comparison: ComparisonRow | None
    """The lean workflow against the whole one, on the confirmation's own runs."""
    patches: list[StoredPatch]


class AblationResult(BaseSchema):
    """What `ablate --json` prints."""

    workflow: str
    scripted: bool
    min_difference: float
    request_tokens: int | None
    parts: list[PartRow]
    plan: Plan
    scored_runs: int
    mean_score: float | None
    """The mean of the experiment's runs, over all arms."""
    lean: Lean | None
    """None until the experiment is complete, and if it keeps every part."""
    finished: bool
    notes: list[str]


class _Effects(NamedTuple):
    scores: dict[str, Effect]
    costs: dict[str, Effect]
    run_scores: list[float]


def summarise_ablation(ablation: Ablation, results: Results) -> AblationResult:
    """Return what is known so far. Before the first run, that is only the plan."""
    effects = _effects(ablation, ablation.experiment(results).read_all())
    return AblationResult(
        workflow=ablation.workflow,
        scripted=results.scripted,
        min_difference=ablation.min_difference,
        request_tokens=ablation.request_tokens,
        parts=[_row(part, effects, ablation.left_out) for part in ablation.parts],
        plan=_plan(ablation),
        scored_runs=len(effects.run_scores),
        mean_score=fmean(effects.run_scores) if effects.run_scores else None,
        lean=_lean(ablation, results) if ablation.left_out else None,
        finished=ablation.finished,
        notes=ablation.notes,
    )


def newest_ablations(results: Results) -> list[AblationResult]:
    """Return, for each workflow, the newest ablation that has effects to show."""
    newest: dict[str, AblationResult] = {}
    for ablation in reversed(stored_ablations(results)):
        if ablation.workflow not in newest:
            result = summarise_ablation(ablation, results)
            if any(part.verdict for part in result.parts):
                newest[ablation.workflow] = result
    return [newest[name] for name in sorted(newest)]


def parts_to_leave_out(ablation: Ablation, results: Results) -> list[str]:
    """Return the tested parts that the lean workflow does without."""
    scores, costs, run_scores = _effects(ablation, ablation.experiment(results).read_all())
    if not any(run_scores):  # Any workflow would be confirmed as no worse than one that scores 0.
        return []
    size = ablation.min_difference
    return [name for name in scores if not is_worth_keeping(scores[name], costs.get(name), size)]


def confirmation_cap(ablation: Ablation) -> int:
    """Return the most runs that each side of the confirmation gets on each task."""
    cap = ablation.options.confirm_runs
    return default_cap(len(ablation.tasks)) if cap is None else cap


def _effects(ablation: Ablation, baselines: Mapping[str, Baseline]) -> _Effects:
    keys = map(ablation.key, ablation.arm_labels)
    runs = [baselines[key].scored_alike() if key in baselines else {} for key in keys]

    def values(measure: measures.Measure) -> Iterator[list[list[float | None]]]:
        for task in ablation.tasks:
            own = [[measure(run) for run in arm.get(task, ())] for arm in runs]
            yield [[*arm, *[None] * (ablation.repeats - len(arm))] for arm in own]

    def by_name(effects: list[Effect] | None) -> dict[str, Effect]:
        return dict(zip((part.name for part in ablation.tested), effects or (), strict=False))

    every = (run for arm in runs for group in arm.values() for run in group)
    if not (run_scores := [run.score for run in every if run.score is not None]):
        return _Effects({}, {}, [])
    scores = score_effects(ablation.arms, list(values(lambda run: run.score)))
    costs = cost_effects(ablation.arms, list(values(measures.cost)))
    return _Effects(by_name(scores), by_name(costs), run_scores)


def _row(part: ChosenPart, effects: _Effects, left_out: list[str] | None) -> PartRow:
    used, runs = part.used or (0, 0)
    row = PartRow(
        name=part.name,
        kind=part.kind,
        tokens=part.tokens,
        usage=Usage(share=100 * used / runs, used=used, n=runs) if runs else None,
        held_fixed=part.held_fixed,
        members=part.members,
        in_lean=None if left_out is None else part.name not in left_out,
    )
    if score := effects.scores.get(part.name):
        row.effect, row.ci_95, row.verdict = *score, _VERDICTS[score.sign]
    if cost := effects.costs.get(part.name):
        row.cost_effect_usd, row.cost_ci_95, row.cost_verdict = *cost, _COST_VERDICTS[cost.sign]
    return row


def _plan(ablation: Ablation) -> Plan:
    def cost(count: int, each: float | None) -> float | None:
        return None if each is None else count * each

    tasks = len(ablation.tasks)
    runs = len(ablation.arms) * ablation.repeats * tasks
    confirming = 2 * tasks * confirmation_cap(ablation) if runs else 0
    return Plan(
        arms=len(ablation.arms),
        tasks=tasks,
        runs=runs,
        runs_one_at_a_time=(len(ablation.tested) + 1) * runs // 2,
        expected_cost_usd=cost(runs, ablation.expected_run_usd),
        worst_cost_usd=cost(runs, ablation.max_run_usd),
        most_confirmation_runs=confirming,
        most_confirmation_cost_usd=cost(confirming, ablation.expected_run_usd),
    )


def _lean(ablation: Ablation, results: Results) -> Lean:
    baselines, row = ablation.confirmation(results).read_all(), None
    keys = [ablation.key("lean"), ablation.key("whole")]
    if all(key in baselines for key in keys):
        pair = screened(*(ScoredBaseline(key, baselines[key]) for key in keys))
        runs = match_runs(pair.candidate, pair.reference)
        row = compare_pair(pair, runs, 1, ablation.min_difference, details=False)
    outcome: Outcome = "unconfirmed"
    if row and row.no_worse:
        outcome = "confirmed"
    elif row and row.verdict == "worse":
        outcome = "worse"
    comparison = row if row and row.comparable else None
    left_out = ablation.left_out or []
    return Lean(left_out=left_out, outcome=outcome, comparison=comparison, patches=ablation.patches)
