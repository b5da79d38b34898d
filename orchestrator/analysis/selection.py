"""Chooses which baselines are compared, and which comparisons are corrected together.

Each comparison in a group makes the others' intervals wider. So the comparisons that the user
asked for form one group, and whatever else lies in the results folder forms another.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from orchestrator.analysis.matching import (
    ScoredBaseline,
    default_reference,
    present_keys,
    require_key,
)
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.matrix import counterparts
from orchestrator.errors import ConfigError
from orchestrator.units import some_of

__all__ = ["Pair", "Selection", "changed_since_run", "find_key", "select", "version_notes"]


class Pair(NamedTuple):
    candidate: str
    reference: str


@dataclass(frozen=True)
class Selection:
    against: str | None
    """The reference's key. With several, it is the ref of `--base` or a matrix's workflow."""
    leading: list[Pair]
    older: list[Pair]
    alone: Sequence[str] = ()
    """Baselines to be shown even if they are in no pair."""
    notes: Sequence[str] = ()

    @property
    def keys(self) -> list[str]:
        """The baselines to show, each reference before its candidates."""
        leading, older = ([k for p in g for k in reversed(p)] for g in (self.leading, self.older))
        return list(dict.fromkeys([*leading, *self.alone, *older]))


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
    if like := _select_like(benchmark, sides, against, only):
        return like
    chosen = _chosen_keys(only, benchmark, sides)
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


def _chosen_keys(
    only: Sequence[str], benchmark: Benchmark, keys: Collection[str], option: str = "--only"
) -> set[str]:
    """Return the keys that `only` names. A crossed workflow stands for its cells that have runs."""
    chosen = set()
    for name in only:
        cells = benchmark.with_cells([name])
        stored = [w.key for w in benchmark.workflows if w.name in cells and w.key in keys]
        is_crossed = cells != [name] and stored
        chosen.update(stored if is_crossed else [find_key(option, name, benchmark, keys)])
    return chosen


def _select_like(
    benchmark: Benchmark,
    sides: Mapping[str, ScoredBaseline],
    against: str | None,
    only: Sequence[str],
) -> Selection | None:
    """Pair each cell of a matrix with the reference workflow's cell that has the same settings.

    Returns None if one reference is to serve for all: `against` names one baseline, the runs are
    all of one workflow, or `only` names several baselines that do not make such pairs.
    """
    declared = {each.name: each.declared_name for each in benchmark.workflows}
    present = {key: declared[sides[key].workflow] for key in present_keys(benchmark, sides)}
    crossed = {each.declared_name for each in benchmark.workflows if each.matrix_labels}
    applies = len({*present.values()}) > 1 if against is None else against in crossed
    if not (applies and (like := counterparts(benchmark.workflows, benchmark.matrix, against))):
        return None
    whole = _pair_cells(sides, present, like, declared[next(iter(like.values()))])
    if not (chosen := _chosen_keys(only, benchmark, sides)):
        return whole
    leading = [pair for pair in whole.leading if pair.candidate in chosen]
    in_pairs = set(chain.from_iterable(leading))
    asks_for_like = any([len(only) == 1, crossed.issuperset(only), chosen == in_pairs])
    if against is None and not (leading and asks_for_like):
        return None
    return Selection(whole.against, leading, [], sorted(chosen))


def _pair_cells(
    sides: Mapping[str, ScoredBaseline],
    present: Mapping[str, str],
    like: Mapping[str, str],
    reference: str,
) -> Selection:
    """Pair all the baselines. `present` has the declared name for each present cell's key."""
    keys = {sides[key].workflow: key for key in present}
    partners = {name: keys[other] for name, other in like.items() if other in keys}
    leading = [Pair(key, partners[name]) for name, key in keys.items() if name in partners]
    # An older version of a cell of the reference is held against that cell as it is now.
    against = keys | partners
    first = min(present, key=lambda key: present[key] != reference, default=None)
    older = [
        Pair(key, against.get(side.workflow, first))
        for key, side in sides.items()
        if first and key not in present
    ]
    lone = [key for name, key in keys.items() if name not in partners and present[key] != reference]
    note = f"{some_of(lone)}: no cell of {reference} with the same settings has runs to compare."
    return Selection(reference, leading, older, [*present], [note] if lone else [])


def _select_base(benchmark: Benchmark, against: str | None, only: Sequence[str]) -> Selection:
    """Pair each changed workflow with itself at the ref of `--base`."""
    if against is not None:
        raise ConfigError("Give --base or --against, not both.")
    pairs = {now.key: Pair(now.key, then.key) for now, then in benchmark.base_pairs()}
    # With no change at all there is nothing to choose from, and that is no mistake.
    chosen = _chosen_keys(only, benchmark, pairs, "With --base") if pairs else set()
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
