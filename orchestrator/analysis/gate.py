"""Decides the gate: whether a candidate is behind its reference by more than the tolerance."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Literal

from orchestrator.analysis.matching import MatchedRuns, ScoredBaseline, match_runs, require_key
from orchestrator.analysis.models import ComparisonRow
from orchestrator.analysis.notes import SCRIPTED_NOTICE, pair_notes
from orchestrator.analysis.pair import compare_pair
from orchestrator.analysis.scope import screening_notes
from orchestrator.analysis.screening import screened
from orchestrator.analysis.verdict import make_verdict
from orchestrator.base_schema import BaseSchema
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError
from orchestrator.stats.bounds import lowest_difference
from orchestrator.stats.differences import difference
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.evidence import Evidence
from orchestrator.units import amount, counted, points, span, task_name, times

__all__ = ["Gate", "choose_pair", "evaluate_gate"]

Status = Literal["pass", "regression", "inconclusive"]

_BY_SEVERITY = ["pass", "inconclusive", "regression"]
_RUNS_TO_SHOW_A_BROKEN_TASK = 3
_COULD_NOT_DECIDE = "The gate could not decide, so this is not a pass."
_EXITS_WITH_0 = "It exits with 0 all the same, unless you add --fail-on-inconclusive."


class Gate(BaseSchema):
    """The gate's result, as `gate --json` prints it."""

    benchmark: str
    scripted: bool
    tolerance: float
    max_cost_ratio: float | None
    status: Status
    cost_status: Status | None
    """The part of the status that comes from `max_cost_ratio`."""
    failed: bool
    headline: str
    dropped: list[str | None]
    """The tasks whose mean fell by more than the tolerance, worst first."""
    missing: list[str | None]
    """The reference's tasks on which the candidate has no score."""
    runs_to_pass: int | None
    """About how many runs of each task and side a pass needs, if the scores go on as they have."""
    advice: str | None
    """What it would take to decide an inconclusive gate."""
    comparison: ComparisonRow
    notes: list[str]


def choose_pair(
    benchmark: Benchmark,
    sides: Mapping[str, ScoredBaseline],
    candidate: str | None,
    against: str | None,
) -> tuple[ScoredBaseline, ScoredBaseline]:
    """Return the candidate and its reference: by default a workflow and its previous version."""
    if against is not None:
        require_key("--against", against, sides)
    if candidate is None:
        candidate = _default_candidate(benchmark, sides, against)
    require_key("--candidate", candidate, sides)
    reference = sides[against] if against else _previous_version(sides, sides[candidate])
    if reference is None:
        raise ConfigError(f"{candidate} has no earlier version. Name a reference with --against.")
    if reference.key == candidate:
        raise ConfigError(f"--candidate and --against are both {candidate}. Name two baselines.")
    return sides[candidate], reference


def evaluate_gate(
    benchmark: Benchmark,
    candidate: ScoredBaseline,
    reference: ScoredBaseline,
    tolerance: float | None,
    *,
    strict: bool,
    scripted: bool,
    max_cost_ratio: float | None = None,
    run_command: Sequence[str] = (),
) -> Gate:
    """Check a candidate against its reference. With `strict`, an inconclusive result fails too.

    Raises:
        ConfigError: If the two cannot be compared, so that a gate never passes by mistake.
    """
    tolerance = benchmark.min_difference if tolerance is None else tolerance
    pair = screened(candidate, reference)
    candidate, reference, _ = pair
    runs, size = match_runs(candidate, reference), tolerance or benchmark.min_difference
    row = compare_pair(pair, runs, 1, size, run_command=run_command)
    if not row.comparable:
        raise ConfigError(f"{row.sentence} Make runs of the same tasks, or use `bench rescore`.")
    expected = dict.fromkeys([*reference.runs, *pair.left_out])
    missing = [task for task in expected if task not in runs.candidate]
    evidence = make_verdict(candidate, reference, runs, 1).evidence
    status, reason = _status(row, runs, evidence, len(missing), tolerance)
    needs_runs = status == "inconclusive" and not missing and not evidence.rules_out_loss(tolerance)
    runs_to_pass = evidence.runs_to_rule_out_loss(tolerance) if needs_runs else None
    cost_status = None
    if max_cost_ratio is not None:
        cost_status, cost_reason = _cost_status(row, max_cost_ratio)
        status, reason = (
            max(status, cost_status, key=_BY_SEVERITY.index),
            f"{reason}, and {cost_reason}",
        )
    notes = [
        *screening_notes(row, pair, size),
        *pair_notes(row, candidate, reference, runs),
        *_left_out_notes(candidate, reference),
    ]
    return Gate(
        benchmark=benchmark.name,
        scripted=scripted,
        tolerance=tolerance,
        max_cost_ratio=max_cost_ratio,
        status=status,
        cost_status=cost_status,
        failed=status != "pass" if strict else status == "regression",
        headline=_headline(status, candidate.key, reason, strict=strict),
        dropped=_dropped_tasks(row, tolerance),
        missing=missing,
        runs_to_pass=runs_to_pass,
        advice=_advice(evidence, runs_to_pass) if needs_runs else None,
        comparison=row,
        notes=[*notes, SCRIPTED_NOTICE] if scripted else notes,
    )


def _headline(status: Status, candidate: str, reason: str, *, strict: bool) -> str:
    sentences = [f"{status.capitalize()}: {candidate} {reason}."]
    if status == "inconclusive":
        sentences += [_COULD_NOT_DECIDE] if strict else [_COULD_NOT_DECIDE, _EXITS_WITH_0]
    return " ".join(sentences)


def _dropped_tasks(row: ComparisonRow, tolerance: float) -> list[str | None]:
    worst_first = sorted(row.tasks, key=lambda each: each.difference)
    return [each.task for each in worst_first if _exceeds(each.difference, tolerance)]


def _status(
    row: ComparisonRow, runs: MatchedRuns, evidence: Evidence, missing_tasks: int, tolerance: float
) -> tuple[Status, str]:
    """Return the gate's status, and the reason as the rest of a sentence about the candidate.

    A pass is decided first, and only by rules that a lower score can never help to meet. The tests
    that find a regression are not of that kind, since a lower score can also widen their intervals.
    """
    by_too_much = f"by more than the tolerance of {amount(tolerance)}"
    regressed = ", ".join(_regressed_tasks(runs, tolerance))
    fell = _exceeds(evidence.found.points, 0)
    broken = ", ".join(_broken_tasks(runs, tolerance)) if fell else ""
    if not missing_tasks and not broken and evidence.rules_out_loss(tolerance):
        exception = f" on average, though it is on {regressed}" if regressed else ""
        return "pass", f"is not behind {row.against} {by_too_much}{exception}"
    if evidence.found.verdict == "worse" and _would_catch_total_failure(runs, evidence.correction):
        if _exceeds(evidence.found.points, tolerance):
            return "regression", f"fell behind {row.against} {by_too_much}"
        if regressed:
            return "regression", f"fell behind {row.against} on {regressed} {by_too_much}"
    if missing_tasks:
        return "inconclusive", f"has no score on {missing_tasks} of the tasks of {row.against}"
    where = f" on {broken}" if broken and len(runs.candidate) > 1 else ""
    return "inconclusive", f"may or may not be behind {row.against}{where} {by_too_much}"


def _cost_status(row: ComparisonRow, limit: float) -> tuple[Status, str]:
    """Return the status of the cost, and the reason as the rest of a sentence."""
    if row.cost_ratio is None:
        raise ConfigError(
            f"--max-cost-ratio: the costs of {row.workflow_name} and {row.against} cannot be"
            " compared, because some run's cost is unknown or the reference costs nothing. Give"
            " the model a price under `prices` and run again, or leave the option out."
        )
    interval = f" ({span(row.cost_ratio_ci_95, times)})" if row.cost_ratio_ci_95 else ""
    costs = f"costs {times(row.cost_ratio)} times as much{interval}"
    if row.cost_ratio_ci_95:
        low, high = row.cost_ratio_ci_95
        # As with the score, the rise must be real, and its estimate must be beyond the limit.
        if row.cost_ratio > limit and low > min(limit, 1):
            return "regression", f"{costs}, which is over the limit of {limit:g}"
        if high <= limit:
            return "pass", f"{costs}, which is within the limit of {limit:g}"
    return "inconclusive", f"{costs}, which may or may not be over the limit of {limit:g}"


def _would_catch_total_failure(runs: MatchedRuns, correction: float) -> bool:
    """Return whether a candidate that scored 0 on every run would be found worse.

    If not, the gate calls no regression at all, or it would let worse work through more easily.
    """
    scores, reference_scores = runs.scores()
    zeros = [[0.0] * len(group) for group in scores]
    return difference(zeros, reference_scores, correction).verdict == "worse"


def _advice(evidence: Evidence, runs_to_pass: int | None) -> str:
    if evidence.lowest <= -99.95:
        known = "These runs rule out no loss at all."
    else:
        known = f"These runs still allow a loss of {points(abs(evidence.lowest))} points."
    if runs_to_pass is None:
        return f"{known} If the scores go on as they have, no number of runs gives a pass."
    each = "each task on each side" if len(evidence.candidate.scores) > 1 else "each side"
    need = f"a pass needs about {runs_to_pass} runs of {each}"
    return f"{known} If the scores go on as they have, {need}."


def _exceeds(change: float, tolerance: float) -> bool:
    """Return whether a change in score is a loss beyond the tolerance, rounding errors aside."""
    return change < -tolerance - 1e-9


def _broken_tasks(runs: MatchedRuns, tolerance: float) -> Iterator[str]:
    """Yield the tasks that fell so plainly that a good mean on the others must not earn a pass."""
    alpha = ALPHA / len(runs.candidate)
    for task, ours, theirs in zip(runs.candidate, *runs.scores(), strict=True):
        if not _exceeds(fmean(ours) - fmean(theirs), tolerance):
            continue
        enough_runs = min(len(ours), len(theirs)) >= _RUNS_TO_SHOW_A_BROKEN_TASK
        every_run_fell = enough_runs and _exceeds(max(ours) - min(theirs), tolerance)
        if every_run_fell or lowest_difference([theirs], [ours], alpha) > tolerance:
            yield task_name(task)


def _regressed_tasks(runs: MatchedRuns, tolerance: float) -> Iterator[str]:
    """Yield the tasks whose whole interval is beyond the tolerance. A mean would hide them."""
    for task, scores, reference_scores in zip(runs.candidate, *runs.scores(), strict=True):
        interval = difference([scores], [reference_scores], len(runs.candidate)).interval
        if interval and _exceeds(interval[1], tolerance):
            yield task_name(task)


def _left_out_notes(*sides: ScoredBaseline) -> Iterator[str]:
    for side in sides:
        if count := len(side.baseline.runs) - sum(map(len, side.runs.values())):
            yield f"{side.key}: {counted(count, 'run')} left out, unscored or scored another way."


def _default_candidate(
    benchmark: Benchmark, sides: Mapping[str, ScoredBaseline], against: str | None
) -> str:
    """Return the benchmark's only stored workflow that has a reference, or raise a ConfigError."""
    keys = [each.key for each in benchmark.workflows if each.key in sides and each.key != against]
    if against:
        same_workflow = [key for key in keys if sides[key].workflow == sides[against].workflow]
        keys = same_workflow or keys
    else:
        keys = [key for key in keys if _previous_version(sides, sides[key])]
    if len(keys) != 1:
        raise ConfigError(f"Choose a baseline with --candidate. Stored: {', '.join(sides)}.")
    return keys[0]


def _previous_version(
    sides: Mapping[str, ScoredBaseline], side: ScoredBaseline
) -> ScoredBaseline | None:
    """Return the version before `side`: by number if all have one, or else by their first runs."""

    def number(each: ScoredBaseline) -> list[int]:
        version = each.key.removeprefix(f"{each.workflow}-v")
        return list(map(int, version.split("."))) if re.fullmatch(r"\d+(\.\d+)*", version) else []

    def first_run(each: ScoredBaseline) -> datetime:
        return min((run.timestamp for run in each.baseline.runs), default=datetime.now(UTC))

    versions = [each for each in sides.values() if each.workflow == side.workflow]
    versions = [each for each in versions if (each.runs and not each.is_aside) or each is side]
    versions.sort(key=number if all(map(number, versions)) else first_run)
    position = versions.index(side)
    return versions[position - 1] if position else None
