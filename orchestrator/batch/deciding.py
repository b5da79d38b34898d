"""`--until-decided`: which runs to make before the next look at each comparison."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from orchestrator.analysis.decision import decide, is_replayable
from orchestrator.analysis.matching import (
    Side,
    default_reference,
    match,
    require_key,
    sides_of,
)
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.errors import ConfigError
from orchestrator.run.cell import Cell
from orchestrator.stats.looks import level_per_look, plan_looks, settles
from orchestrator.store.baseline import Baseline, Schedule, readings
from orchestrator.store.fields import TASK_FIELDS
from orchestrator.store.results import Results

__all__ = ["UntilDecided"]

_HOPELESS = 3
"""After this many failed tries and no score, a workflow gets no more runs of a task."""


class UntilDecided:
    """Asks for runs until each comparison with the reference is settled, or reaches the cap.

    Args:
        cap: The most runs of each workflow and task: those stored, and the tries of this batch.
        against: The reference's key. By default, the one that `compare` takes.
        cells: With them, stored runs of a changed task or scoring are found before any spending.

    Raises:
        ConfigError: If there is nothing to compare.
    """

    def __init__(
        self,
        benchmark: Benchmark,
        results: Results,
        cap: int,
        *,
        against: str | None = None,
        cells: Sequence[Cell] = (),
    ) -> None:
        self._benchmark, self._results, self._cap = benchmark, results, cap
        self._workflows = {workflow.key: workflow for workflow in benchmark.workflows}
        self._scorings = {cell.task.id: digest(cell.scoring_plan.fingerprint) for cell in cells}
        baselines = results.read_all()
        self._known = {run.run_id for each in baselines.values() for run in each.runs}
        sides = sides_of(benchmark, baselines)
        if against is not None:
            require_key("--against", against, [*sides, *self._workflows])
        self.against = against or default_reference(benchmark, sides, [*self._workflows]) or ""
        candidates = [key for key in self._workflows if key != self.against]
        if not self.against or not candidates:
            raise ConfigError(
                "--until-decided has nothing to compare. Run two workflows, or store a baseline to"
                " hold this one against."
            )
        if self.against not in self._workflows:
            _require_same_tasks(sides[self.against], cells)
        # `compare` corrects for every baseline in the folder, and must come to the same verdict.
        comparisons = len({*(key for key in sides if sides[key].runs), *self._workflows}) - 1
        self._schedules = {key: self._plan(key, baselines, comparisons) for key in candidates}
        self._stored = False

    def next_round(self) -> list[tuple[str, str]]:
        """Return the baseline key and the task id of each run to make before the next look."""
        if not self._stored:
            for key, schedule in self._schedules.items():
                with self._results.editing(key, self._workflows[key]) as baseline:
                    baseline.schedules[self.against] = schedule
            self._stored = True
        wanted = self._wanted(0)
        # Spread evenly, so that a slow hour at the service hits all workflows alike.
        places = [(i / count, cell) for cell, count in wanted.items() for i in range(count)]
        return [cell for _, cell in sorted(places, key=lambda place: place[0])]

    def most_runs(self) -> int:
        """Return the most runs that this and all later rounds could ask for. It stores nothing."""
        return sum(self._wanted(-1).values())

    def _plan(self, key: str, baselines: Mapping[str, Baseline], comparisons: int) -> Schedule:
        fixed = self.against not in self._workflows
        theirs_has = (
            self._side(self.against, baselines).runs if fixed else self._tasks(self.against)
        )
        tasks = [task for task in self._tasks(key) if task in theirs_has]
        if not tasks:
            raise ConfigError(
                f"--until-decided: {key} and {self.against} have no task in common that has"
                f" criteria and is scored alike. Run {self.against} too, or use `bench rescore`."
            )
        ours, theirs = (self._side(each, baselines, tasks) for each in (key, self.against))
        stored = {t: (len(ours.runs.get(t, ())), len(theirs.runs.get(t, ()))) for t in tasks}
        if len(tasks) == 1 and min(self._cap, stored[tasks[0]][1] if fixed else self._cap) < 2:
            raise ConfigError(
                "--until-decided: one run of one task can decide nothing. Raise --runs, which is"
                f" the cap, or add runs to {self.against}."
            )
        old = ours.baseline.schedules.get(self.against)
        if old and old.stored.keys() == stored.keys() and is_replayable(old, ours, theirs):
            # Looks already taken stay in the count. A higher cap adds more, and all get stricter.
            looks = sorted({*old.looks, *plan_looks(self._cap, len(tasks), old.looks[-1])})
            created_at, stored = old.created_at, old.stored
            comparisons = max(comparisons, old.comparisons)
        else:
            reached = min(a if fixed else min(a, b) for a, b in stored.values())
            looks, created_at = plan_looks(self._cap, len(tasks), reached), datetime.now(UTC)
        return Schedule(
            created_at=created_at,
            looks=looks,
            level=level_per_look(looks),
            comparisons=comparisons,
            min_difference=self._benchmark.min_difference,
            stored=stored,
            fixed_reference=fixed,
        )

    def _wanted(self, which: int) -> dict[tuple[str, str], int]:
        """Return the runs that each open comparison lacks for this one of its remaining looks."""
        baselines = self._results.read_all()
        wanted: dict[tuple[str, str], int] = {}
        for key, schedule in self._schedules.items():
            tasks = list(schedule.stored)
            ours, theirs = (self._side(each, baselines, tasks) for each in (key, self.against))
            ours.baseline.schedules = {self.against: schedule}
            growing = [ours] if schedule.fixed_reference else [theirs, ours]
            have = {(side.key, t): len(side.runs.get(t, ())) for t in tasks for side in growing}
            reached, reach = min(have.values()), min(self._reach(growing, tasks))
            looks = [size for size in schedule.looks if reached < size <= reach]
            if not looks or (reached >= schedule.looks[0] and _is_settled(ours, theirs, schedule)):
                continue
            for cell, count in have.items():
                wanted[cell] = max(wanted.get(cell, 0), looks[which] - count)
        return wanted

    def _reach(self, sides: Sequence[Side], tasks: Sequence[str]) -> Iterator[int]:
        """Yield how many scored runs each side can still come to, on each task."""
        for side, task in ((side, task) for side in sides for task in tasks):
            tries = [
                r for r in side.baseline.runs if r.task == task and r.run_id not in self._known
            ]
            failed = [run for run in tries if run.score is None]
            broken = any(run.termination_reason == "setup_error" for run in failed)
            hopeless = broken or len(failed) == len(tries) >= _HOPELESS
            yield max(len(side.runs.get(task, ())), 0 if hopeless else self._cap - len(failed))

    def _tasks(self, key: str) -> list[str]:
        return [
            t.id for t, workflow in self._benchmark.pairs() if workflow.key == key and t.criteria
        ]

    def _side(self, key: str, baselines: Mapping[str, Baseline], tasks: Sequence[str] = ()) -> Side:
        """Return a baseline without the scores that new runs could not be held against."""
        baseline = baselines.get(key) or Baseline(workflow_name=key, runs=[])
        baseline = sides_of(self._benchmark, {key: baseline}, tasks)[key].baseline
        runs = []
        for run in baseline.runs:
            now = self._scorings.get(run.task or "")
            usable = (r for r in readings(run) if not now or r.scoring_fingerprint in (now, None))
            runs.append(
                next(usable, None) or run.model_copy(update={"score": None, "scorings": []})
            )
        return Side(key, baseline.model_copy(update={"runs": runs}) if self._scorings else baseline)


def _is_settled(ours: Side, theirs: Side, schedule: Schedule) -> bool:
    runs = match(ours, theirs)
    if runs.unlike:
        raise _unlike(theirs.key, runs.unlike)
    return settles(decide(ours, theirs, runs, 1).found, schedule.min_difference)


def _require_same_tasks(reference: Side, cells: Sequence[Cell]) -> None:
    for cell in cells:
        for run in reference.runs.get(cell.task.id, [])[-1:]:
            old = reference.baseline.fingerprints.get(run.work_fingerprint or "")
            fields = {f for f in TASK_FIELDS if old and old.get(f) != cell.fingerprint.get(f)}
            if fields := fields - {"kind"} if run.kind == "manual" else fields:
                raise _unlike(reference.key, fields)


def _unlike(against: str, fields: set[str]) -> ConfigError:
    return ConfigError(
        f"--until-decided: no number of runs gives a verdict against {against}, whose stored runs"
        f" differ in {', '.join(sorted(fields))}. Use `bench rescore` if the scoring changed, or"
        " else run that workflow again under a new version."
    )
