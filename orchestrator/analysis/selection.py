"""Chooses which baselines are compared, and which comparisons are corrected together.

Each comparison in a group makes the others' intervals wider. So the comparisons that the user
asked for form one group, and whatever else lies in the results folder forms another.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.analysis.matching import (
    ScoredBaseline,
    default_reference,
    present_keys,
    require_key,
)
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError

__all__ = ["Pair", "Selection", "changed_since_run", "find_key", "select", "version_notes"]


class Pair(NamedTuple):
    candidate: str
    reference: str


@dataclass(frozen=True)
class Selection:
    against: str | None
    """The reference's key, or the ref of `--base` if that has several. None with no baseline."""
    leading: list[Pair]
    older: list[Pair]
    alone: Sequence[str] = ()
    """The reference, to be shown even if nothing is compared with it."""

    @property
    def keys(self) -> list[str]:
        """The baselines to show, each reference before its candidates."""
        keys = [key for pair in (*self.leading, *self.older) for key in reversed(pair)]
        return list(dict.fromkeys(keys)) or [*self.alone]


def select(
    benchmark: Benchmark,
    sides: Mapping[str, ScoredBaseline],
    against: str | None = None,
    only: Sequence[str] = (),
) -> Selection:
    """Return the pairs to compare. The file's present workflows lead, unless `only` names others.

    If `only` names several baselines, the default reference is one of them.
    """
    if benchmark.base:
        return _select_base(benchmark, against, only)
    chosen = {find_key("--only", name, benchmark, sides) for name in only}
    if against is not None:
        against = find_key("--against", against, benchmark, sides)
    else:
        against = _reference_for(benchmark, sides, chosen)
    if against is None:
        return Selection(None, [], [])
    pairs = [Pair(key, against) for key in sides if key != against]
    wanted = chosen or set(present_keys(benchmark, sides))
    leading = [pair for pair in pairs if pair.candidate in wanted]
    if chosen:
        return Selection(against, leading, [], [against])
    older = [pair for pair in pairs if pair.candidate not in wanted]
    if not leading:
        leading, older = older, []
    return Selection(against, leading, older, [against])


def _select_base(benchmark: Benchmark, against: str | None, only: Sequence[str]) -> Selection:
    """Pair each changed workflow with itself at the ref of `--base`."""
    if against is not None:
        raise ConfigError("Give --base or --against, not both.")
    pairs = {now.key: Pair(now.key, then.key) for now, then in benchmark.base_pairs()}
    # With no change at all there is nothing to choose from, and that is no mistake.
    chosen = {find_key("With --base", name, benchmark, pairs) for name in only if pairs}
    leading = [pair for key, pair in pairs.items() if key in chosen or not chosen]
    return Selection(leading[0].reference if len(leading) == 1 else benchmark.base, leading, [])


def version_notes(
    benchmark: Benchmark, sides: Mapping[str, ScoredBaseline], selection: Selection
) -> Iterator[str]:
    """Yield what a reader must know about versions that are named after their content."""
    if benchmark.base and not benchmark.workflows:
        yield f"No workflow has changed since {benchmark.base}."
    for workflow in benchmark.workflows:
        content = workflow.content
        if benchmark.base and content and content.commit and workflow.key in selection.keys:
            place = benchmark.base if workflow.at_base else "the working tree"
            changes = " with uncommitted changes" if content.uncommitted else ""
            yield f"{workflow.key} is {place} ({content.commit[:7]}{changes})."
    for name in changed_since_run(benchmark, sides):
        yield f"`{name}` has changed since it last ran. No figure is of it as it is."


def changed_since_run(benchmark: Benchmark, sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return the workflows of version `auto` that have baselines, but none of their content."""
    stored = {side.workflow for side in sides.values()}
    changed = [each for each in benchmark.workflows if each.content and each.key not in sides]
    return [each.name for each in changed if each.name in stored]


def _reference_for(
    benchmark: Benchmark, sides: Mapping[str, ScoredBaseline], chosen: Collection[str]
) -> str | None:
    if len(chosen) > 1:
        sides = {key: sides[key] for key in sorted(chosen)}
        scored = [side for side in sides.values() if side.runs]
        if len({side.workflow for side in scored}) == 1:  # Of one workflow's versions, the oldest.
            return min(scored, key=lambda side: side.first_run).key
    return default_reference(benchmark, sides) or next(iter(sides), None)


def find_key(option: str, name: str, benchmark: Benchmark, keys: Collection[str]) -> str:
    """Return the key that an option names. A workflow's name stands for its present version."""
    present = {workflow.name: workflow.key for workflow in benchmark.workflows}
    key = name if name in keys else present.get(name, name)
    require_key(option, key, keys)
    return key
