"""Gathers everything that `bench report` shows, for any format to render."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.analysis import wording
from orchestrator.analysis.ablation import AblationResult, newest_ablations
from orchestrator.analysis.comparison import compare
from orchestrator.analysis.cost_split import cost_reader
from orchestrator.analysis.matching import ScoredBaseline, scored_baselines
from orchestrator.analysis.models import Comparison
from orchestrator.analysis.notes import SCRIPTED_NOTICE
from orchestrator.analysis.spending import Spending, spending
from orchestrator.analysis.trend import Trend, trends
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.store.baseline import Baseline, scored_versions
from orchestrator.store.history import read_history
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.scorings import Scoring

__all__ = ["Overview", "RunRow", "build_overview"]

_TREND_BATCHES = 20

Grid = dict[str, list[float | None]]
"""For each name, one mean for each baseline."""


@dataclass(frozen=True)
class RunRow:
    """One run in a report."""

    key: str
    """The key of the run's baseline."""
    run: Run
    """The run, with the scoring that counts as its last if it has one."""
    counted: bool
    """Whether the run's score is part of its baseline's mean."""
    folder: RunFolder | None

    @property
    def scoring(self) -> Scoring | None:
        return self.run.scorings[-1] if self.run.scorings else None

    @cached_property
    def anchor(self) -> str:
        """An id for the run that is safe in a URL, and the same in every report."""
        return f"run-{digest([self.key, self.run.run_id, self.run.timestamp.isoformat()])[:12]}"


@dataclass(frozen=True)
class Overview:
    """The contents of a report."""

    comparison: Comparison
    trends: list[Trend]
    """The trends cover all tasks, whatever the `filters`."""
    runs: list[RunRow]
    spending: Spending
    filters: list[str]
    """The options that narrowed the tasks, in words."""
    ablations: Sequence[AblationResult] = ()
    """The newest of each workflow. They too cover all their tasks."""

    @property
    def headline(self) -> str:
        if self.ablations and not self.comparison.baselines:
            return "Which parts earn their tokens?"
        if not self.comparison.baselines:  # No workflow has changed since the ref of `--base`.
            return "There is nothing to compare."
        return wording.headline(self.comparison)

    @property
    def caveats(self) -> list[str]:
        """The caveats without the one on the scripted model, which a report puts first."""
        return [line for line in self.comparison.caveats if line != SCRIPTED_NOTICE]

    @property
    def criteria(self) -> Grid:
        """The mean scores. An observation is marked, since it is no part of the run's score."""
        rows = self.comparison.baselines
        marked = {name: f"{name} (observation)" for row in rows for name in row.observations}
        return _grid([{marked.get(k, k): v for k, v in row.criteria.items()} for row in rows])

    @property
    def rubrics(self) -> Grid:
        """The mean ratings, without the dimensions that no baseline was rated on."""
        rated = [
            {
                f"{document}: {name}": rating
                for document, ratings in row.rubrics.items()
                for name, rating in ratings.items()
                if rating is not None
            }
            for row in self.comparison.baselines
        ]
        return _grid(rated)


def build_overview(
    benchmark: Benchmark,
    results: Results,
    baselines: Mapping[str, Baseline],
    against: str | None = None,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    only: Sequence[str] = (),
    run_command: Sequence[str] = (),
) -> Overview:
    """Build the overview of what is stored. The arguments from `against` on are as in `compare`."""
    comparison = compare(
        benchmark,
        baselines,
        against,
        scripted=results.scripted,
        only=only,
        tasks=tasks,
        tags=tags,
        run_command=run_command,
        read_costs=cost_reader(results, benchmark.prices),
    )
    by_key = scored_baselines(benchmark, baselines, tasks, tags)
    sides = [by_key[row.workflow_name] for row in comparison.baselines]
    folders = results.run_ids_with_folders()
    return Overview(
        comparison=comparison,
        trends=trends(read_history(results, baselines), _TREND_BATCHES),
        runs=[row for side in sides for row in _run_rows(side, results, folders)],
        spending=spending(sides),
        filters=[*(f"task {task}" for task in tasks), *(f"tag {tag}" for tag in tags)],
        ablations=[] if benchmark.base else newest_ablations(results),
    )


def _grid(columns: Sequence[Mapping[str, float | None]]) -> Grid:
    return {name: [each.get(name) for each in columns] for column in columns for name in column}


def _run_rows(side: ScoredBaseline, results: Results, folders: set[str]) -> Iterator[RunRow]:
    for run in sorted(side.baseline.runs, key=lambda run: (run.task or "", run.timestamp)):
        current_scoring = next(iter(side.by_scoring.get(run.task, ())), None)
        counted = next(
            (r for r in scored_versions(run) if r.scoring_fingerprint == current_scoring), None
        )
        folder = results.run_folder(run.run_id) if run.run_id in folders else None
        yield RunRow(side.key, counted or run, bool(counted), folder)
