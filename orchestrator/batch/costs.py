"""What runs will cost, going by those before them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from orchestrator.gateway.ledger import Ledger
from orchestrator.run.cell import Cell
from orchestrator.store.baseline import Baseline
from orchestrator.store.records import Run
from orchestrator.store.run_folder import RunFolder

__all__ = ["Costs", "Forecast", "spent_on"]


@dataclass(frozen=True)
class Forecast:
    runs: int
    at_most: bool
    """Whether the batch may stop sooner."""
    worst_usd: float | None
    """None if no limit bounds it."""
    worst_is_whole: bool
    """Whether the worst case covers the judge and tries that fail through no fault of a run's."""
    expected_usd: float | None
    """None unless each workflow has run before."""


class Costs:
    """The costs of finished runs, judge included."""

    def __init__(self, baselines: Mapping[str, Baseline]) -> None:
        self._known: defaultdict[tuple[str, str | None], list[float]] = defaultdict(list)
        for key, baseline in baselines.items():
            for run in baseline.runs:
                self.learn(key, run)

    def learn(self, key: str, run: Run) -> None:
        if run.status == "completed" and run.metrics.total_cost_usd is not None:
            judge = run.scorings[-1].judge_cost_usd if run.scorings else 0
            for name in (key, run.workflow_name):
                for task in {run.task, None}:
                    self._known[name, task].append(run.metrics.total_cost_usd + (judge or 0))

    def expected(self, cell: Cell) -> float | None:
        """Return the mean for this version on this task, or else the nearest thing to it."""
        names = (cell.workflow.key, cell.workflow.name)
        likeness = [(name, task) for task in (cell.task.id, None) for name in names]
        return next((fmean(self._known[each]) for each in likeness if each in self._known), None)

    def forecast(self, cells: Sequence[Cell], cap: float | None, *, at_most: bool) -> Forecast:
        """Look ahead at one run of each of these cells."""
        worst = _total([cell.workflow.settings.max_budget_usd for cell in cells])
        expected = _total([self.expected(cell) for cell in cells])
        capped = cap is not None and (worst is None or cap < worst)
        return Forecast(len(cells), at_most, cap if capped else worst, capped, expected)


def spent_on(folder: RunFolder) -> float:
    """Return all that is known to have been paid for a run: every try, and every scoring."""
    folders = [folder, *map(RunFolder, folder.attempts.glob("*"))]
    ledgers = [path for each in folders for path in (each.ledger, each.judge_ledger)]
    return sum(Ledger.read(path).known_cost_usd for path in ledgers)


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))
