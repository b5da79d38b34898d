"""Lays out an ablation, for the terminal, Markdown and HTML alike."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from functools import partial

from orchestrator.analysis.ablation import AblationResult, Lean, PartRow
from orchestrator.report.cost_tables import CostTable
from orchestrator.units import (
    amount,
    counted,
    dollars,
    percent,
    points,
    signed,
    some_of,
    span,
    times,
)

__all__ = ["conclusions", "parts_table", "patch_lines", "plan_lines"]

_MOST_NAMES = 12
_signed_dollars = partial(signed, unit=dollars)


def parts_table(result: AblationResult) -> CostTable:
    """Return a row for each part, with its effects once there are any."""
    heads = ["part", "kind", "tokens (estimate)", "used"]
    rows = [_plain_cells(part) for part in result.parts]
    if any(part.verdict for part in result.parts):
        heads += ["effect", "95% interval", "verdict", "cost/run", "its interval"]
        rows = [[*row, *_effect_cells(part)] for row, part in zip(rows, result.parts, strict=True)]
    return CostTable(heads, rows, notes=list(_notes(result)))


def plan_lines(result: AblationResult) -> Iterator[str]:
    """Yield sentences on the runs that the ablation would make, and on their cost."""
    plan, tested = result.plan, sum(not part.held_fixed for part in result.parts)
    if not tested:
        yield "There is nothing to test, since every part is held fixed."
        return
    saving = f" Leaving out one part at a time would take {plan.runs_one_at_a_time}."
    yield (
        f"The experiment tests {counted(tested, 'part')} in {plan.runs} runs, with {plan.arms} arms"
        f" on {counted(plan.tasks, 'task')}.{saving if tested > 1 else ''}"
    )
    if plan.expected_cost_usd is not None:
        yield f"It would cost about {dollars(plan.expected_cost_usd)}."
    else:
        limit = f" Its runs' limits add up to {dollars(plan.worst_cost_usd)}."
        yield (
            f"Its cost is unknown until `bench run` has stored a priced run of `{result.workflow}`."
            f"{limit if plan.worst_cost_usd else ''}"
        )
    if runs := plan.most_confirmation_runs:
        cost = plan.most_confirmation_cost_usd
        price = "" if cost is None else f", or about {dollars(cost)}"
        yield f"Confirming the lean workflow takes at most {runs} more runs{price}."


def conclusions(result: AblationResult) -> Iterator[str]:
    """Yield sentences on what the experiment found, and on the lean workflow."""
    if result.scored_runs < result.plan.runs:
        yield (
            f"Only {result.scored_runs} of the experiment's {result.plan.runs} runs have a score."
            " Any interval allows for whatever the others would score."
        )
        return
    if result.mean_score == 0:
        yield (
            "Every run scored 0, even with all the parts, so these tasks show nothing about them"
            " and there is no patch. Read a run with `bench show`, or choose easier tasks."
        )
        return
    for verdict in ("helps", "hurts"):
        if names := [part.name for part in result.parts if part.verdict == verdict]:
            yield f"{verdict.capitalize()}: {some_of(names, _MOST_NAMES)}."
    if not any(part.verdict in ("helps", "hurts") for part in result.parts):
        yield f"In {result.scored_runs} runs, no part is shown to help or hurt."
    if result.mean_score == 100:
        yield "Every run scored 100. Harder tasks may need parts that these do not."
    if unsure := [p.name for p in result.parts if p.verdict == "inconclusive" and p.in_lean]:
        yield f"Kept, since it may help or it saves money: {some_of(unsure, _MOST_NAMES)}."
    if result.lean:
        yield from _lean_lines(result, result.lean)
    elif result.finished:
        yield "Every tested part stays, so there is no leaner workflow and no patch."


def patch_lines(result: AblationResult) -> Iterator[str]:
    """Yield the command that applies each patch."""
    for patch in result.lean.patches if result.lean else ():
        if patch.folder:
            command = shlex.join(["git", "-C", patch.folder, "apply", patch.file])
            yield f"To apply the patch: {command}"
        else:
            command = shlex.join(["git", "apply", patch.file])
            yield f"To apply the patch in a clone of {patch.clone_of}: {command}"


def _plain_cells(part: PartRow) -> list[str]:
    usage = part.usage
    used = f"{percent(usage.share)} ({usage.used}/{usage.n})" if usage else "-"
    return [part.name, part.kind, "-" if part.tokens is None else f"{part.tokens:,}", used]


def _effect_cells(part: PartRow) -> list[str]:
    return [
        signed(part.effect),
        span(part.ci_95),
        part.verdict or "held fixed",
        _signed_dollars(part.cost_effect_usd),
        span(part.cost_ci_95, _signed_dollars),
    ]


def _notes(result: AblationResult) -> Iterator[str]:
    if result.request_tokens:
        yield (
            "Tokens are an estimate, from a request's size, of what a part adds to every request."
            f" The whole first request has about {result.request_tokens:,}."
        )
    if any(part.verdict for part in result.parts):
        yield (
            "An effect is the mean with the part minus the mean without it, in points and in"
            " dollars. The intervals are corrected for their number. The mean score of all runs is"
            f" {points(result.mean_score)}."
        )
    for part in result.parts:
        if part.held_fixed:
            yield f"{part.name} is held fixed: {part.held_fixed}"
        elif part.kind == "group":
            yield f"The group {part.name} is {some_of(part.members, _MOST_NAMES)}."
    yield from result.notes


def _lean_lines(result: AblationResult, lean: Lean) -> Iterator[str]:
    tokens = sum(part.tokens or 0 for part in result.parts if part.name in lean.left_out)
    saving = f", about {tokens:,} tokens of every request" if tokens else ""
    yield f"The lean workflow leaves out {some_of(lean.left_out, _MOST_NAMES)}{saving}."
    yield _confirmation(result, lean)


def _confirmation(result: AblationResult, lean: Lean) -> str:
    loss = amount(result.min_difference)
    advice = f"To go on, give --resume{' and a higher --confirm-runs' if result.finished else ''}."
    if not (row := lean.comparison):
        return f"Not confirmed: it has not been run against the whole workflow. {advice}"
    found = (
        f"on {row.n + row.against_n} fresh runs it is {signed(row.difference)} points from the"
        f" whole workflow ({span(row.ci_95)})"
    )
    if row.cost_ratio is not None:
        found += f", at {times(row.cost_ratio)} times the cost ({row.cost_verdict})"
    if lean.outcome == "confirmed":
        return f"Confirmed: {found}. A one-sided bound rules out a loss of {loss}."
    if lean.outcome == "worse":
        return (
            f"Worse: {found}. So there is no patch. Some of those parts matter, perhaps together:"
            " raise --runs, or group them with --part."
        )
    return f"Not confirmed: {found}. A loss of {loss} is not ruled out. {advice}"
