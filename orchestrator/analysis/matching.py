"""Which stored runs of two baselines can be held against each other."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import nearest
from orchestrator.errors import ConfigError
from orchestrator.store.baseline import Baseline, ByTask, scores_of, workflow_of
from orchestrator.store.fields import TASK_FIELDS, changed_fields
from orchestrator.store.records import Run

__all__ = ["Match", "Side", "default_reference", "match", "require_key", "sides_of"]

_SURROUNDINGS = ("Claude Code version", "harness behaviour", "image recipe", "network", "developer")
"""These are not the workflow's choice, so a difference in them is worth a note."""


class Side:
    """A baseline, with its scored runs sorted out."""

    def __init__(self, key: str, baseline: Baseline) -> None:
        self.key = key
        self.baseline = baseline
        self.workflow = workflow_of(key, baseline)
        self.by_scoring = baseline.by_scoring()
        self.runs = {task: next(iter(ways.values())) for task, ways in self.by_scoring.items()}


@dataclass
class Match:
    """The runs of two sides on their common tasks."""

    ours: ByTask = field(default_factory=dict)
    theirs: ByTask = field(default_factory=dict)
    unlike: set[str] = field(default_factory=set)
    """What differs, and forbids a verdict."""
    surroundings: set[str] = field(default_factory=set)
    """What else differs, besides the workflows."""
    earlier_scoring: bool = False

    def scores(self) -> tuple[list[list[float]], list[list[float]]]:
        return list(map(scores_of, self.ours.values())), list(map(scores_of, self.theirs.values()))


def sides_of(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> dict[str, Side]:
    """Return the baselines, cut down to the tasks named or tagged, if any are."""
    known = {task.id for task in benchmark.tasks}
    only = next(iter(known)) if len(known) == 1 else None
    known |= {run.task for each in baselines.values() for run in each.runs if run.task}
    for task in tasks:
        if task not in known:
            raise ConfigError(f"--task: there is no task `{task}`. {nearest(task, sorted(known))}")
    chosen = {*tasks, *(task.id for task in (benchmark.narrow(tags=tags).tasks if tags else ()))}

    def side(key: str, baseline: Baseline) -> Side:
        runs = [r if r.task else r.model_copy(update={"task": only}) for r in baseline.runs]
        runs = [run for run in runs if not chosen or run.task in chosen]
        return Side(key, baseline.model_copy(update={"runs": runs}))

    return {key: side(key, baseline) for key, baseline in baselines.items()}


def require_key(option: str, key: str, keys: Collection[str]) -> None:
    if key not in keys:
        hint = nearest(key, keys) if keys else "`bench run` makes them."
        raise ConfigError(f"{option}: there is no baseline `{key}`. {hint}")


def default_reference(
    benchmark: Benchmark, sides: Mapping[str, Side], coming: Sequence[str] = ()
) -> str | None:
    """Return `direct`, else the oldest baseline. Those `coming` are about to get runs."""
    scored = [key for key, side in sides.items() if side.runs]
    by_age = sorted(scored, key=lambda key: min(r.timestamp for r in sides[key].baseline.runs))
    preferred = [
        *(each.key for each in benchmark.workflows if each.name == "direct"),
        *(key for key in reversed(by_age) if sides[key].workflow == "direct"),
        *(each.key for each in benchmark.workflows if each.type == "direct"),
        *by_age,
        *coming,
    ]
    # A lone newcomer needs another to be held against.
    usable = [*scored, *coming] if len(coming) != 1 else [k for k in scored if k not in coming]
    return next((key for key in preferred if key in usable), None)


def match(ours: Side, theirs: Side) -> Match:
    """Pair the common tasks, under a scoring that both sides have if there is one."""
    found = Match()
    for task in (task for task in ours.runs if task in theirs.runs):
        a, b = ours.by_scoring[task], theirs.by_scoring[task]
        found.ours[task], found.theirs[task] = ours.runs[task], theirs.runs[task]
        if next(iter(a)) != next(iter(b)) and (shared := [w for w in a if w and w in b]):
            ranks = {way: (list(a).index(way) + list(b).index(way), way) for way in shared}
            way = min(shared, key=ranks.__getitem__)
            found.ours[task], found.theirs[task], found.earlier_scoring = a[way], b[way], True
        _note_changes(found, ours, found.ours[task][-1], theirs, found.theirs[task][-1])
    return found


def _note_changes(found: Match, ours: Side, a: Run, theirs: Side, b: Run) -> None:
    def changed(our_digest: str | None, their_digest: str | None) -> set[str]:
        old = ours.baseline.fingerprints.get(our_digest or "")
        new = theirs.baseline.fingerprints.get(their_digest or "")
        return set(changed_fields(old, new)) if old and new else set()

    work = changed(a.work_fingerprint, b.work_fingerprint)
    if "manual" in (a.kind, b.kind) and a.kind != b.kind:
        # Work is submitted in order to be compared, and its surroundings are not known.
        work -= {"kind", *_SURROUNDINGS}
        found.surroundings.add("kind (one side's work was submitted by hand)")
    found.unlike |= work & set(TASK_FIELDS) | changed(a.scoring_fingerprint, b.scoring_fingerprint)
    found.surroundings |= work & set(_SURROUNDINGS)
