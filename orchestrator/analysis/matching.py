"""Finds the stored runs of two baselines that can be compared with each other."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.document import suggest
from orchestrator.errors import ConfigError
from orchestrator.store.baseline import Baseline, ByTask, scores_of, without_aside, workflow_of
from orchestrator.store.fields import TASK_FIELDS, WORKFLOW_FIELDS, changed_fields
from orchestrator.store.records import Run

__all__ = [
    "MatchedRuns",
    "ScoredBaseline",
    "default_reference",
    "match_runs",
    "means_comparable",
    "present_keys",
    "require_key",
    "scored_baselines",
]


class ScoredBaseline:
    """A baseline as one side of a comparison, with its scored runs grouped by task."""

    def __init__(self, key: str, baseline: Baseline) -> None:
        self.key = key
        self.baseline = baseline
        self.workflow = workflow_of(key, baseline)
        self.by_scoring = baseline.by_scoring()
        """The scored runs by task, then by scoring fingerprint, with the current scoring first."""
        self.runs = {task: next(iter(each.values())) for task, each in self.by_scoring.items()}
        """The runs that count: for each task, those under the current scoring."""

    @property
    def measured_runs(self) -> ByTask:
        """The runs behind mean cost and time. With no scores, these are all the completed runs."""
        return self.runs or {None: [run for run in self.baseline.runs if run.status == "completed"]}

    @property
    def is_aside(self) -> bool:
        """Whether these runs were set aside from a version, and so are no version of their own."""
        return without_aside(self.key) != self.key

    @property
    def first_run(self) -> datetime:
        return min(run.timestamp for run in self.baseline.runs)

    @property
    def conditions(self) -> str:
        """A digest of the tasks and scorings. Sides that share it match other sides alike."""

        def task_fields(run: Run) -> list[object]:
            work = self.baseline.fingerprints.get(run.work_fingerprint or "", {})
            return [run.kind, *map(work.get, TASK_FIELDS)]

        return digest(
            [[task, [*self.by_scoring[task]], task_fields(r[-1])] for task, r in self.runs.items()]
        )


@dataclass
class MatchedRuns:
    """The runs of a candidate and its reference on their common tasks."""

    candidate: ByTask = field(default_factory=dict)
    reference: ByTask = field(default_factory=dict)
    unlike: set[str] = field(default_factory=set)
    """The fields of the tasks or their scoring that differ. Any of them forbids a verdict."""
    environment_differences: set[str] = field(default_factory=set)
    """The other fields that differ, besides the workflows. They only get a note."""
    earlier_scoring: bool = False
    """Whether a side had to fall back from its current scoring to one that both have."""

    @property
    def comparable(self) -> bool:
        return bool(self.candidate) and not self.unlike

    @property
    def sides(self) -> list[ByTask]:
        return [self.candidate, self.reference]

    def scores(self) -> tuple[list[list[float]], list[list[float]]]:
        candidate, reference = (list(map(scores_of, side.values())) for side in self.sides)
        return candidate, reference

    def swapped(self) -> MatchedRuns:
        return replace(self, candidate=self.reference, reference=self.candidate)


def scored_baselines(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> dict[str, ScoredBaseline]:
    """Return the baselines as sides. `tasks` and `tags` narrow them to some of their tasks."""
    known = {task.id for task in benchmark.tasks}
    # Old runs name no task. If the benchmark has only one, they belong to it.
    default_task = next(iter(known)) if len(known) == 1 else None
    chosen = _chosen_tasks(benchmark, baselines, tasks, tags)

    def side(key: str, baseline: Baseline) -> ScoredBaseline:
        runs = [r if r.task else r.model_copy(update={"task": default_task}) for r in baseline.runs]
        runs = [run for run in runs if not chosen or run.task in chosen]
        return ScoredBaseline(key, baseline.model_copy(update={"runs": runs}))

    return {key: side(key, baseline) for key, baseline in baselines.items()}


def _chosen_tasks(
    benchmark: Benchmark,
    baselines: Mapping[str, Baseline],
    tasks: Sequence[str],
    tags: Sequence[str],
) -> set[str]:
    """Return the ids of the tasks to use, or none if all are."""
    known = {task.id for task in benchmark.tasks}
    known |= {run.task for each in baselines.values() for run in each.runs if run.task}
    for task in tasks:
        if task not in known:
            raise ConfigError(f"--task: there is no task `{task}`. {suggest(task, sorted(known))}")
    chosen = set(tasks)
    if benchmark.base and not (tasks or tags):  # Tasks that have left the file do not count.
        chosen = {task.id for task in benchmark.tasks}
    if tags and benchmark.workflows:  # Under `--base` there may be none.
        chosen |= {task.id for task in benchmark.narrow(tags=tags).tasks}
    return chosen


def require_key(option: str, key: str, keys: Collection[str]) -> None:
    """Raise a ConfigError that names the `option` unless `key` is one of the baselines' `keys`."""
    if key not in keys:
        hint = suggest(key, keys) if keys else "`bench run` makes them."
        raise ConfigError(f"{option}: there is no baseline `{key}`. {hint}")


def present_keys(benchmark: Benchmark, sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return a baseline for each of the file's workflows: its version's, or else its newest."""
    with_runs = [side for side in sides.values() if side.baseline.runs and not side.is_aside]
    with_runs.sort(key=lambda side: max(run.timestamp for run in side.baseline.runs))
    newest = {side.workflow: side.key for side in with_runs}
    keys = [w.key if w.key in sides else newest.get(w.name) for w in benchmark.workflows]
    return [key for key in keys if key]


def default_reference(
    benchmark: Benchmark, sides: Mapping[str, ScoredBaseline], coming: Sequence[str] = ()
) -> str | None:
    """Return the key of `direct`, or else of the oldest baseline.

    If two of the file's workflows have scores, no older version of either is the reference.

    Args:
        coming: The keys that are about to get runs, and so need no score yet.
    """
    by_age = _scored_by_age(sides)
    present = {*present_keys(benchmark, sides), *coming}
    present_by_age = [key for key in dict.fromkeys([*by_age, *coming]) if key in present]
    preferred = [
        *(each.key for each in benchmark.workflows if each.declared_name == "direct"),
        *(key for key in reversed(by_age) if sides[key].workflow == "direct"),
        *(each.key for each in benchmark.workflows if each.type == "direct"),
        *(present_by_age if len(present_by_age) > 1 else []),
        *by_age,
        *coming,
    ]
    usable = {*by_age, *coming}
    if len(coming) == 1:  # The only workflow that will run cannot be its own reference.
        usable.remove(coming[0])
    return next((key for key in preferred if key in usable), None)


def _scored_by_age(sides: Mapping[str, ScoredBaseline]) -> list[str]:
    """Return the keys of the versions that have a score, oldest first."""
    scored = [key for key, side in sides.items() if side.runs and not side.is_aside]
    return sorted(scored, key=lambda key: sides[key].first_run)


def match_runs(candidate: ScoredBaseline, reference: ScoredBaseline) -> MatchedRuns:
    """Pair the runs on the common tasks, under a scoring that both sides have if there is one."""
    result = MatchedRuns()
    for task in (task for task in candidate.runs if task in reference.runs):
        runs, reference_runs = candidate.runs[task], reference.runs[task]
        scorings, reference_scorings = candidate.by_scoring[task], reference.by_scoring[task]
        if shared := _fallback_scoring(list(scorings), list(reference_scorings)):
            runs, reference_runs = scorings[shared], reference_scorings[shared]
            result.earlier_scoring = True
        result.candidate[task], result.reference[task] = runs, reference_runs
        _add_differences(result, candidate, runs[-1], reference, reference_runs[-1])
    return result


def means_comparable(a: ScoredBaseline, b: ScoredBaseline) -> bool:
    """Return whether the two baselines' own means cover the same tasks, scored in the same way."""
    runs = match_runs(a, b)
    return a.runs.keys() == b.runs.keys() and not runs.unlike and not runs.earlier_scoring


def _fallback_scoring(a: list[str | None], b: list[str | None]) -> str | None:
    """Return the newest fingerprint in both lists, if their current (first) ones differ."""
    if a[0] == b[0]:
        return None
    shared = [each for each in a if each and each in b]
    return min(shared, key=lambda each: (a.index(each) + b.index(each), each), default=None)


def _add_differences(
    result: MatchedRuns, candidate: ScoredBaseline, a: Run, reference: ScoredBaseline, b: Run
) -> None:
    """Record the fingerprint fields in which the candidate's run `a` and the reference's differ."""

    def changed(candidate_digest: str | None, reference_digest: str | None) -> set[str]:
        first = candidate.baseline.fingerprints.get(candidate_digest or "")
        second = reference.baseline.fingerprints.get(reference_digest or "")
        return set(changed_fields(first, second)) if first and second else set()

    work = changed(a.work_fingerprint, b.work_fingerprint)
    if "manual" in (a.kind, b.kind) and a.kind != b.kind:
        # Work is submitted in order to be compared, and its environment is not known.
        work &= {*TASK_FIELDS} - {"kind"}
        result.environment_differences.add("kind (one side's work was submitted by hand)")
    result.unlike |= work.intersection(TASK_FIELDS)
    result.unlike |= changed(a.scoring_fingerprint, b.scoring_fingerprint)
    result.environment_differences |= work.difference(TASK_FIELDS, WORKFLOW_FIELDS)
