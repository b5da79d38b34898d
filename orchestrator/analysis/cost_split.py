"""Splits the difference in cost between two workflows by its cause, from the runs' ledgers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean

from orchestrator.analysis.matching import MatchedRuns
from orchestrator.analysis.models import CostSplit
from orchestrator.config.models import Price, Prices
from orchestrator.gateway.ledger import Entry, read_entries
from orchestrator.gateway.usage import Usage
from orchestrator.store.records import Run
from orchestrator.store.results import Results

__all__ = ["PARTS", "ReadCosts", "cost_reader", "split_cost"]

PARTS = ("standing_prompt", "turns", "subagents", "output", "cache_misses", "other")
_ANY_PRICE = Price(input=1, output=5, cache_read=0.1)
"""The usual proportions of a price. They share out a request's cost if its price is gone."""

_Costs = defaultdict[tuple[str, str], float]
"""Dollars by phase and part."""


@dataclass
class RunCosts:
    """One run's cost in parts, or the mean of several runs'."""

    parts: _Costs = field(default_factory=lambda: defaultdict(float))
    standing_tokens: float = 0
    """The size of the first request, which every later request of the conversation repeats."""
    turns: float = 0
    models: set[str] = field(default_factory=set)


ReadCosts = Callable[[Run], RunCosts | None]


def cost_reader(results: Results, prices: Prices) -> ReadCosts:
    """Return a function that reads a run's costs, or gives None if its ledger is not here."""
    folders = results.run_ids_with_folders()
    price_of = cache(lambda model: prices.of(model) or _ANY_PRICE)

    @cache
    def read(run_id: str) -> RunCosts | None:
        entries = list(read_entries(results.run_folder(run_id).ledger))
        if not entries or any(entry.cost_usd is None for entry in entries):
            return None
        return _run_costs(entries, price_of)

    return lambda run: read(run.run_id) if run.run_id in folders else None


def split_cost(runs: MatchedRuns, read: ReadCosts) -> CostSplit | None:
    """Return the parts of the difference in mean cost, or None if too many ledgers are missing."""
    pairs, counted = [], 0
    for task in runs.candidate:
        ours, theirs = (list(filter(None, map(read, side[task]))) for side in runs.sides)
        if ours and theirs:
            pairs.append(_beyond_shared_prompt(_mean(ours), _mean(theirs)))
            counted += len(ours) + len(theirs)
    if not pairs:
        return None
    candidate, reference = (_mean(side) for side in zip(*pairs, strict=True))
    phases = dict.fromkeys(phase for side in (candidate, reference) for phase, _ in side.parts)
    by_phase = {
        phase: {part: candidate.parts[phase, part] - reference.parts[phase, part] for part in PARTS}
        for phase in phases
    }
    return CostSplit(
        parts={part: sum(each[part] for each in by_phase.values()) for part in PARTS},
        by_phase=by_phase,
        standing_tokens=(candidate.standing_tokens, reference.standing_tokens),
        turns=(candidate.turns, reference.turns),
        same_models=candidate.models == reference.models,
        runs_without_ledger=sum(len(g) for side in runs.sides for g in side.values()) - counted,
    )


def _run_costs(entries: Sequence[Entry], price_of: Callable[[str], Price]) -> RunCosts:
    turns = [(entry, entry.usage) for entry in entries if entry.turn and entry.usage]
    standing = _prompt_tokens(turns[0][1]) if turns else 0
    costs = RunCosts(standing_tokens=standing, turns=len(turns))
    uses_cache = any(usage.cache_read or usage.cache_write for _, usage in turns)
    previous = 0
    for entry, usage in turns:
        costs.models.add(entry.model)
        prompt = _prompt_tokens(usage)
        # A shorter request begins a new conversation, which repeats only the standing prompt.
        repeated = previous if prompt >= previous else min(standing, prompt)
        shares = _shares(usage, price_of(entry.model), standing, repeated * uses_cache)
        for part, share in shares.items():
            costs.parts[entry.phase, part] += share * (entry.cost_usd or 0)
        previous = prompt
    _add_side_requests(costs, entries)
    return costs


def _add_side_requests(costs: RunCosts, entries: Sequence[Entry]) -> None:
    """Add the cost of all that is no turn of the main conversation."""
    for entry in entries:
        if not (entry.turn and entry.usage):
            part = "subagents" if entry.agent.startswith("subagent") else "other"
            costs.parts[entry.phase, part] += entry.cost_usd or 0


def _shares(usage: Usage, price: Price, standing: int, repeated: int) -> Mapping[str, float]:
    """Return each part's share of the cost of one turn.

    Args:
        repeated: The tokens at the start of the request that the cache could have held.
    """
    prompt = _prompt_tokens(usage)
    fresh = usage.model_copy(update={"output": 0, "cache_read": 0, "web_searches": 0})
    fresh.fast = fresh.us_only = False  # A factor on every price changes no share.
    flat_price = price._replace(long_prompt_factor=1)
    fresh_rate = 1e6 * (fresh.cost_usd(flat_price) or 0) / fresh.total if fresh.total else 0
    cacheable = max(repeated, usage.cache_read)

    def first(tokens: int) -> float:
        """Return what the request's first tokens would have cost with no cache miss."""
        cached = min(tokens, cacheable)
        return cached * price.cache_read + (tokens - cached) * fresh_rate

    weights = {
        "standing_prompt": first(min(standing, prompt)),
        "turns": first(prompt) - first(min(standing, prompt)),
        "output": usage.output * price.output,
        "cache_misses": (cacheable - usage.cache_read) * (fresh_rate - price.cache_read),
    }
    total = sum(weights.values())
    return {part: weight / total for part, weight in weights.items()} if total else {"other": 1}


def _beyond_shared_prompt(ours: RunCosts, theirs: RunCosts) -> tuple[RunCosts, RunCosts]:
    """Count the standing prompt that both sides have under turns, as only turns add to it."""
    shared = min(ours.standing_tokens, theirs.standing_tokens)
    for side in (ours, theirs):
        for phase in [phase for phase, part in side.parts if part == "standing_prompt"]:
            moved = side.parts[phase, "standing_prompt"] * shared / (side.standing_tokens or 1)
            side.parts[phase, "standing_prompt"] -= moved
            side.parts[phase, "turns"] += moved
    return ours, theirs


def _mean(group: Iterable[RunCosts]) -> RunCosts:
    runs = list(group)
    mean = RunCosts(
        standing_tokens=fmean(run.standing_tokens for run in runs),
        turns=fmean(run.turns for run in runs),
        models={model for run in runs for model in run.models},
    )
    for run in runs:
        for place, cost in run.parts.items():
            mean.parts[place] += cost / len(runs)
    return mean


def _prompt_tokens(usage: Usage) -> int:
    return usage.total - usage.output
