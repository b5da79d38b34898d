"""`--until-decided`: which runs to make before the next look at each comparison."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from orchestrator.analysis.matching import (
    ScoredBaseline,
    default_reference,
    match_runs,
    present_keys,
    require_key,
    scored_baselines,
)
from orchestrator.analysis.pair import compare_pair
from orchestrator.analysis.screening import ScreenedPair, screened
from orchestrator.analysis.verdict import is_replayable, make_verdict
from orchestrator.analysis.wording import progress_sentence
from orchestrator.bundles import digest
from orchestrator.config.benchmark import AUTO_VERSION, Benchmark, Workflow
from orchestrator.errors import ConfigError
from orchestrator.run.cell import Cell
from orchestrator.stats.sequential import (
    Question,
    ends_comparison,
    gain_that_matters,
    level_per_look,
    plan_looks,
)
from orchestrator.store.baseline import Baseline, Schedule, Screening, scored_versions
from orchestrator.store.fields import TASK_FIELDS
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.units import some_of

__all__ = ["UntilDecided"]

MAX_FAILURES_WITHOUT_A_SCORE = 3
"""After this many failed runs and no score, a workflow gets no more runs of a task."""

_Pair = tuple[str, str]
"""A baseline key and a task id."""


class UntilDecided:
    """Asks for runs until each comparison with a reference is settled, or reaches the cap.

    A "look" is one test of a comparison, at a number of runs that was fixed beforehand.

    Args:
        cap: The most runs of each workflow and task, counting stored runs and this batch's
            failed ones.
        against: The reference's key. By default, those that `compare` takes.
        cells: The batch's cells. They reveal, before any spending, stored runs whose task or
            scoring has changed.
        file_workflows: All the workflows as the file has them, if the batch's differ.
        question: Stop once this one direction is settled. By default, both must be.
        screening: The choice of `--informative`. The runs that made it do not count.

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
        file_workflows: Sequence[Workflow] = (),
        question: Question | None = None,
        screening: Screening | None = None,
    ) -> None:
        self._question, self._screening = question, screening
        self._benchmark, self._results, self._cap = benchmark, results, cap
        self._workflows = {workflow.key: workflow for workflow in benchmark.workflows}
        self._scorings = {cell.task.id: digest(cell.scoring_plan.fingerprint) for cell in cells}
        baselines = results.read_all()
        self._earlier_ids = {run.run_id for each in baselines.values() for run in each.runs}
        sides = scored_baselines(benchmark, baselines)
        together = self._corrected_together(sides, file_workflows)
        self.against: str | None = None
        """The key of the one reference. None if each cell of a matrix has its own."""
        if against is None and (like := self._counterparts(sides, file_workflows)):
            self._references = like
            names = [
                w.name if (w := self._workflows.get(k)) else sides[k].workflow for k in together
            ]
            comparisons = sum(name in benchmark.counterparts for name in names)
        else:
            self.against = against = self._choose_reference(against, sides)
            self._references = {key: against for key in self._workflows if key != against}
            comparisons = len(together - {against})
        for fixed in sorted({*self._references.values()} - self._workflows.keys()):
            _require_same_tasks(sides[fixed], cells)
        self._schedules = {
            key: self._plan_schedule(key, baselines, comparisons) for key in self._references
        }
        self._schedules_saved = False

    def next_round(self) -> list[_Pair]:
        """Return the baseline key and the task id of each run to make before the next look."""
        if not self._schedules_saved:
            for key, schedule in self._schedules.items():
                with self._results.editing(key, self._workflows[key]) as baseline:
                    baseline.schedules[self._references[key]] = schedule
            self._schedules_saved = True
        needed = self._runs_needed(until_last_look=False)
        # Spread evenly, so that a slow hour at the service hits all workflows alike.
        positions = [(i / count, pair) for pair, count in needed.items() for i in range(count)]
        return [pair for _, pair in sorted(positions, key=lambda position: position[0])]

    def known_so_far(self) -> list[str]:
        """Return a sentence on each comparison that has had a look."""
        baselines, sentences = self._results.read_all(), []
        for key, schedule in self._schedules.items():
            pair = self._pair(key, baselines, list(schedule.stored))
            runs = match_runs(pair.candidate, pair.reference)
            size = self._benchmark.min_difference
            row = compare_pair(pair, runs, 1, size, details=False)
            if row.comparable:
                sentences.append(progress_sentence(row, size))
        return sentences

    def most_runs(self) -> int:
        """Return the most runs that this and all later rounds could ask for. It stores nothing."""
        return sum(self._runs_needed(until_last_look=True).values())

    def _corrected_together(
        self, sides: Mapping[str, ScoredBaseline], file_workflows: Sequence[Workflow]
    ) -> set[str]:
        """Return the keys that `compare` may correct with the batch's. Both must agree."""
        scored = {key: side for key, side in sides.items() if side.runs}
        running = {workflow.name: workflow.version for workflow in self._workflows.values()}
        named = [w for w in file_workflows if w.name in running and w.version != AUTO_VERSION]
        if any(running[w.name] != w.version for w in named):  # It is among the older versions.
            return {*scored, *self._workflows}
        idle = [workflow for workflow in file_workflows if workflow.name not in running]
        return {*present_keys(replace(self._benchmark, workflows=idle), scored), *self._workflows}

    def _counterparts(
        self, sides: Mapping[str, ScoredBaseline], file_workflows: Sequence[Workflow]
    ) -> dict[str, str]:
        """Return the reference's key for each cell of a matrix that is held against its like."""
        like, running = self._benchmark.counterparts, self._workflows.values()
        if not any(each.name in like for each in running):
            return {}
        stored = present_keys(replace(self._benchmark, workflows=list(file_workflows)), sides)
        keys = {sides[key].workflow: key for key in stored if sides[key].runs}
        keys |= {each.name: each.key for each in running}
        references = {w.key: keys[like[w.name]] for w in running if like.get(w.name) in keys}
        paired = {*references, *references.values()}
        if lone := [each.name for each in running if each.key not in paired]:
            raise ConfigError(
                f"--until-decided has nothing with the same settings to compare {some_of(lone)}"
                " with. Run both cells of each pair, or store the reference's runs first."
            )
        return references

    def _choose_reference(self, against: str | None, sides: Mapping[str, ScoredBaseline]) -> str:
        if against is not None:
            require_key("--against", against, [*sides, *self._workflows])
        reference = against or default_reference(self._benchmark, sides, [*self._workflows])
        if not reference or not self._workflows.keys() - {reference}:
            raise ConfigError(
                "--until-decided has nothing to compare. Run two workflows, or store a baseline to"
                " hold this one against."
            )
        return reference

    def _plan_schedule(
        self, key: str, baselines: Mapping[str, Baseline], comparisons: int
    ) -> Schedule:
        """Plan the looks at one candidate, continuing an earlier schedule where possible."""
        against, tasks = self._references[key], self._common_tasks(key, baselines)
        fixed = against not in self._workflows
        ours, theirs, _ = self._pair(key, baselines, tasks)
        often = self._question is not None
        stored = {task: (_scored(ours, task), _scored(theirs, task)) for task in tasks}
        most_pairs = min(self._cap, _scored(theirs, tasks[0])) if fixed else self._cap
        if len(tasks) == 1 and most_pairs < 2:
            raise ConfigError(
                "--until-decided: one run of one task can decide nothing. Raise --runs, which is"
                f" the cap, or add runs to {against}."
            )
        old = ours.baseline.schedules.get(against)
        if old and old.stored.keys() == stored.keys() and is_replayable(old, ours, theirs):
            # Looks already taken stay in the count. A higher cap adds more, and all get stricter.
            looks = sorted(
                {*old.looks, *plan_looks(self._cap, len(tasks), old.looks[-1], often=often)}
            )
            created_at, stored = old.created_at, old.stored
            comparisons = max(comparisons, old.comparisons)
        else:
            reached = min(counts[0] if fixed else min(counts) for counts in stored.values())
            looks, created_at = (
                plan_looks(self._cap, len(tasks), reached, often=often),
                datetime.now(UTC),
            )
        size = self._benchmark.min_difference
        if self._screening and self._question == "better":
            size = gain_that_matters(
                size, len(self._screening.tasks), len(self._screening.left_out)
            )
        return Schedule(
            created_at=created_at,
            looks=looks,
            level=level_per_look(looks),
            comparisons=comparisons,
            min_difference=size,
            stored=stored,
            fixed_reference=fixed,
            question=self._question,
        )

    def _common_tasks(self, key: str, baselines: Mapping[str, Baseline]) -> list[str]:
        """Return the tasks on which both a candidate and the reference can have scores."""
        against = self._references[key]
        reference_tasks: Container[str | None] = (
            self._tasks_with_criteria(against)
            if against in self._workflows
            else self._side(against, baselines).runs
        )
        tasks = [task for task in self._tasks_with_criteria(key) if task in reference_tasks]
        if not tasks:
            raise ConfigError(
                f"--until-decided: {key} and {against} have no task in common that has"
                f" criteria and is scored alike. Run {against} too, or use `bench rescore`."
            )
        return tasks

    def _tasks_with_criteria(self, key: str) -> list[str]:
        pairs = self._benchmark.pairs()
        return [task.id for task, workflow in pairs if workflow.key == key and task.criteria]

    def _runs_needed(self, *, until_last_look: bool) -> dict[_Pair, int]:
        """Return how many runs the open comparisons lack for their next look, or their last."""
        baselines = self._results.read_all()
        needed: dict[_Pair, int] = {}
        for key, schedule in self._schedules.items():
            counts, looks = self._progress(key, schedule, baselines)
            if looks:
                target = looks[-1] if until_last_look else looks[0]
                for pair, count in counts.items():
                    needed[pair] = max(needed.get(pair, 0), target - count)
        return needed

    def _progress(
        self, key: str, schedule: Schedule, baselines: Mapping[str, Baseline]
    ) -> tuple[dict[_Pair, int], list[int]]:
        """Return a comparison's numbers of scored runs, and the looks that it has left."""
        tasks = list(schedule.stored)
        ours, theirs, _ = self._pair(key, baselines, tasks)
        ours.baseline.schedules = {theirs.key: schedule}
        growing = [ours] if schedule.fixed_reference else [theirs, ours]
        counts = {(side.key, task): _scored(side, task) for task in tasks for side in growing}
        reached = min(counts.values())
        reachable = min(self._most_scores(side, task) for side in growing for task in tasks)
        looks = [size for size in schedule.looks if reached < size <= reachable]
        if looks and reached >= schedule.looks[0] and _is_settled(ours, theirs, schedule):
            return counts, []
        return counts, looks

    def _most_scores(self, side: ScoredBaseline, task: str) -> int:
        """Return how many scored runs a side can still come to on a task."""
        runs = (run for run in side.baseline.runs if run.task == task)
        new = [run for run in runs if run.run_id not in self._earlier_ids]
        failed = [run for run in new if run.score is None]
        cannot_start = any(run.termination_reason == "setup_error" for run in failed)
        always_fails = len(failed) == len(new) >= MAX_FAILURES_WITHOUT_A_SCORE
        if cannot_start or always_fails:
            return _scored(side, task)
        return max(_scored(side, task), self._cap - len(failed))

    def _pair(
        self, key: str, baselines: Mapping[str, Baseline], tasks: Sequence[str]
    ) -> ScreenedPair:
        """Return a candidate and the reference, with the runs that count on these tasks."""
        sides = [self._side(each, baselines, tasks) for each in (key, self._references[key])]
        if self._screening:  # It is not stored until the first run is about to start.
            sides[0].baseline.screening = self._screening
        return screened(*sides)

    def _side(
        self, key: str, baselines: Mapping[str, Baseline], tasks: Sequence[str] = ()
    ) -> ScoredBaseline:
        """Return a baseline without the scores that new runs could not be compared with."""
        baseline = baselines.get(key) or Baseline(workflow_name=key, runs=[])
        baseline = scored_baselines(self._benchmark, {key: baseline}, tasks)[key].baseline
        if self._scorings:
            runs = list(filter(None, map(self._under_present_scoring, baseline.runs)))
            baseline = baseline.model_copy(update={"runs": runs})
        return ScoredBaseline(key, baseline)

    def _under_present_scoring(self, run: Run) -> Run | None:
        """Return the run under this batch's scoring, or None if it was only scored another way."""
        present = self._scorings.get(run.task or "")
        for reading in scored_versions(run):
            if not present or reading.scoring_fingerprint in (present, None):
                return reading
        return run if run.score is None else None


def _scored(side: ScoredBaseline, task: str) -> int:
    return len(side.runs.get(task, ()))


def _is_settled(ours: ScoredBaseline, theirs: ScoredBaseline, schedule: Schedule) -> bool:
    runs = match_runs(ours, theirs)
    if runs.unlike:
        raise _not_comparable(theirs.key, runs.unlike)
    evidence = make_verdict(ours, theirs, runs, 1).evidence
    return ends_comparison(evidence, schedule.min_difference, schedule.question)


def _require_same_tasks(reference: ScoredBaseline, cells: Sequence[Cell]) -> None:
    """Refuse a reference whose newest run of a task was made before that task changed."""
    for cell in cells:
        if not (runs := reference.runs.get(cell.task.id)):
            continue
        old = reference.baseline.fingerprints.get(runs[-1].work_fingerprint or "")
        fields = {f for f in TASK_FIELDS if old and old.get(f) != cell.fingerprint.get(f)}
        if runs[-1].kind == "manual":  # Manual work is submitted in order to be compared.
            fields.discard("kind")
        if fields:
            raise _not_comparable(reference.key, fields)


def _not_comparable(against: str, fields: set[str]) -> ConfigError:
    return ConfigError(
        f"--until-decided: no number of runs gives a verdict against {against}, whose stored runs"
        f" differ in {', '.join(sorted(fields))}. Use `bench rescore` if the scoring changed, or"
        " else run that workflow again under a new version."
    )
