"""The gate: whether a candidate has fallen behind its reference by more than the tolerance."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

from orchestrator.analysis.comparison import SCRIPTED
from orchestrator.analysis.contrast import contrast, notes_on
from orchestrator.analysis.figures import ComparisonRow
from orchestrator.analysis.matching import Match, Side, match, require_key
from orchestrator.base_schema import BaseSchema
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError
from orchestrator.stats.differences import difference
from orchestrator.units import amount, counted

__all__ = ["Gate", "choose_pair", "hold"]


class Gate(BaseSchema):
    benchmark: str
    scripted: bool
    tolerance: float
    status: Literal["pass", "regression", "inconclusive"]
    failed: bool
    headline: str
    dropped: list[str | None]
    """The tasks whose mean fell by more than the tolerance, worst first."""
    missing: list[str | None]
    """The reference's tasks on which the candidate has no score."""
    comparison: ComparisonRow
    notes: list[str]


def choose_pair(
    benchmark: Benchmark, sides: Mapping[str, Side], candidate: str | None, against: str | None
) -> tuple[Side, Side]:
    """Return the candidate and its reference: by default a workflow and its previous version."""
    if against is not None:
        require_key("--against", against, sides)
    if candidate is None:
        current = [each.key for each in benchmark.workflows if each.key in sides]
        current = [k for k in current if k != against and (against or _previous(sides, sides[k]))]
        successors = [
            k for k in current if against and sides[k].workflow == sides[against].workflow
        ]
        if len(successors or current) != 1:
            raise ConfigError(f"Choose a baseline with --candidate. Stored: {', '.join(sides)}.")
        candidate = (successors or current)[0]
    require_key("--candidate", candidate, sides)
    reference = sides[against] if against else _previous(sides, sides[candidate])
    if reference is None:
        raise ConfigError(f"{candidate} has no earlier version. Name a reference with --against.")
    if reference.key == candidate:
        raise ConfigError(f"--candidate and --against are both {candidate}. Name two baselines.")
    return sides[candidate], reference


def hold(
    benchmark: Benchmark,
    ours: Side,
    theirs: Side,
    tolerance: float | None,
    *,
    strict: bool,
    scripted: bool,
) -> Gate:
    """Hold a candidate against its reference. With `strict`, all but a pass fails.

    Raises:
        ConfigError: If the two cannot be compared, so that a gate is never open by mistake.
    """
    tolerance = benchmark.min_difference if tolerance is None else tolerance
    runs = match(ours, theirs)
    row = contrast(ours, theirs, runs, 1, tolerance or benchmark.min_difference)
    if row.difference is None or row.unlike:
        raise ConfigError(f"{row.sentence} Make runs of the same tasks, or use `bench rescore`.")
    missing = [task for task in theirs.runs if task not in ours.runs]
    limit = -tolerance - 1e-9
    allowed = f"the tolerance of {amount(tolerance)}"
    status: Literal["pass", "regression", "inconclusive"] = "inconclusive"
    if row.verdict == "worse" and row.difference < limit:
        status, reason = "regression", f"fell behind {theirs.key} by more than {allowed}"
    elif row.verdict == "worse" and (broken := _broken(runs, limit)):
        status, reason = (
            "regression",
            f"fell behind {theirs.key} on {broken} by more than {allowed}",
        )
    elif missing:
        reason = f"has no score on {len(missing)} of the tasks of {theirs.key}"
    elif row.ci_95 and row.ci_95[0] >= limit and (tolerance or row.verdict == "better"):
        status, reason = "pass", f"is not behind {theirs.key} by more than {allowed}"
        if broken := _broken(runs, limit):
            reason += f" on average, though it is on {broken}"
    else:
        reason = f"may or may not be behind {theirs.key} by more than {allowed}"
    notes = notes_on(row, ours, theirs, runs)
    for side in (ours, theirs):
        if left_out := len(side.baseline.runs) - sum(map(len, side.runs.values())):
            some = counted(left_out, "run")
            notes.append(f"{side.key}: {some} left out, unscored or scored another way.")
    by_drop = sorted(row.tasks, key=lambda each: each.difference)
    return Gate(
        benchmark=benchmark.name,
        scripted=scripted,
        tolerance=tolerance,
        status=status,
        failed=status == "regression" or (strict and status != "pass"),
        headline=f"{status.capitalize()}: {ours.key} {reason}.",
        dropped=[each.task for each in by_drop if each.difference < limit],
        missing=missing,
        comparison=row,
        notes=notes + [SCRIPTED] * scripted,
    )


def _broken(runs: Match, limit: float) -> str:
    """Name the tasks that surely fell past the limit. A large suite's mean would hide them."""
    names = []
    for task, ours, theirs in zip(runs.ours, *runs.scores(), strict=True):
        interval = difference([ours], [theirs], len(runs.ours)).interval
        if interval and interval[1] < limit:
            names.append(task or "(no id)")
    return ", ".join(names)


def _previous(sides: Mapping[str, Side], side: Side) -> Side | None:
    """Go by the versions' numbers if all are numbers, and else by the time of the first run."""

    def numbers(each: Side) -> list[int]:
        version = each.key.removeprefix(f"{each.workflow}-v")
        return list(map(int, version.split("."))) if re.fullmatch(r"\d+(\.\d+)*", version) else []

    def age(each: Side) -> datetime:
        return min((run.timestamp for run in each.baseline.runs), default=datetime.now(UTC))

    family = [s for s in sides.values() if s.workflow == side.workflow and (s.runs or s is side)]
    family = sorted(family, key=numbers) if all(map(numbers, family)) else sorted(family, key=age)
    return family[place - 1] if (place := family.index(side)) else None
