"""All that a report shows, in whichever format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.analysis.comparison import SCRIPTED, compare
from orchestrator.analysis.figures import Comparison, ComparisonRow
from orchestrator.analysis.matching import Side, sides_of
from orchestrator.analysis.trend import Trend, trends
from orchestrator.bundles import digest
from orchestrator.config.benchmark import Benchmark
from orchestrator.store.baseline import Baseline, readings
from orchestrator.store.history import read_history
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.scorings import Scoring

__all__ = ["Listed", "Overview", "survey", "verdict_words"]

LAST_BATCHES = 20

Grid = dict[str, list[float | None]]
"""By name, a mean for each baseline."""


@dataclass(frozen=True)
class Listed:
    """A run of a baseline."""

    key: str
    run: Run
    """If it counts, as it stood after the scoring that counts."""
    counted: bool
    """Whether its score is in its baseline's mean."""
    folder: RunFolder | None

    @property
    def scoring(self) -> Scoring | None:
        return self.run.scorings[-1] if self.run.scorings else None

    @cached_property
    def anchor(self) -> str:
        """A name that is safe in an address, and the same in every report."""
        return f"run-{digest([self.key, self.run.run_id, self.run.timestamp.isoformat()])[:12]}"


@dataclass(frozen=True)
class Overview:
    comparison: Comparison
    trends: list[Trend]
    """Over all tasks, whichever were chosen."""
    runs: list[Listed]
    chosen: list[str]
    """The options that narrowed the tasks, in words."""

    @property
    def caveats(self) -> list[str]:
        """Without the one on the scripted model, which a report puts first."""
        return [line for line in self.comparison.caveats if line != SCRIPTED]

    @property
    def criteria(self) -> Grid:
        return _grid([row.criteria for row in self.comparison.baselines])

    @property
    def rubrics(self) -> Grid:
        """Without the dimensions that no baseline was rated on."""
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

    @property
    def headline(self) -> str:
        against, rows = self.comparison.against, self.comparison.comparisons
        if not any(row.stats.n for row in self.comparison.baselines):
            return "No run has a score."
        if not rows:
            return f"There is nothing to compare {against} with yet."
        found: list[str] = []
        for verdict, way in (("better", "higher"), ("worse", "lower")):
            keys = [row.workflow_name for row in rows if row.verdict == verdict]
            if keys:
                who = f"{len(keys)} baselines" if len(keys) > 2 else " and ".join(keys)
                than = "" if found else f" than {against}"
                found.append(f"{who} score{'s' * (len(keys) == 1)} {way}{than}.")
        if found:
            return " ".join(found)
        if all(row.ruled_out for row in rows):
            return f"Nothing differs from {against} by enough to matter."
        if all(row.unlike or row.difference is None for row in rows):
            return f"Nothing can be judged against {against}."
        return f"No difference from {against} is established."


def survey(
    benchmark: Benchmark,
    results: Results,
    baselines: Mapping[str, Baseline],
    against: str | None = None,
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Overview:
    """Gather what is stored. `against`, `tasks` and `tags` are those of `compare`."""
    found = compare(
        benchmark, baselines, against, scripted=results.scripted, tasks=tasks, tags=tags
    )
    sides = sides_of(benchmark, baselines, tasks, tags)
    # Baselines come through git from anyone, so an id is looked up, never followed as a path.
    folders = {path.name for path in results.folder.glob("runs/*/") if not path.is_symlink()}
    ordered = (sides[row.workflow_name] for row in found.baselines)
    return Overview(
        comparison=found,
        trends=trends(read_history(results, baselines), LAST_BATCHES),
        runs=[each for side in ordered for each in _list(side, results, folders)],
        chosen=[*(f"task {task}" for task in tasks), *(f"tag {tag}" for tag in tags)],
    )


def verdict_words(row: ComparisonRow) -> str:
    if row.verdict != "inconclusive":
        return row.verdict
    if row.unlike or row.difference is None:
        return "not comparable"
    return "no difference that matters" if row.ruled_out else "inconclusive"


def _grid(columns: Sequence[Mapping[str, float | None]]) -> Grid:
    return {name: [each.get(name) for each in columns] for column in columns for name in column}


def _list(side: Side, results: Results, folders: set[str]) -> Iterator[Listed]:
    for run in sorted(side.baseline.runs, key=lambda run: (run.task or "", run.timestamp)):
        way = next(iter(side.by_scoring.get(run.task, ())), None)
        counted = next((each for each in readings(run) if each.scoring_fingerprint == way), None)
        folder = results.run_folder(run.run_id) if run.run_id in folders else None
        yield Listed(side.key, counted or run, bool(counted), folder)
