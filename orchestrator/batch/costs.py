"""Estimating what runs will cost, from the runs before them."""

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

__all__ = ["CostEstimates", "Forecast", "spent_on"]


@dataclass(frozen=True)
class Forecast:
    """The size and the cost of a batch, as known before it starts."""

    runs: int
    at_most: bool
    """Whether the batch may stop sooner."""
    worst_usd: float | None
    """The most that the batch can cost. None if no limit bounds it."""
    worst_is_whole: bool
    """Whether the worst case also covers the judge and retries."""
    expected_usd: float | None
    """None unless each workflow has run before."""


class CostEstimates:
    """Estimates a run's cost, judge included, from the finished runs that are most like it."""

    def __init__(self, baselines: Mapping[str, Baseline]) -> None:
        self._costs: defaultdict[tuple[str, str | None], list[float]] = defaultdict(list)
        for key, baseline in baselines.items():
            for run in baseline.runs:
                self.add(key, run)

    def add(self, key: str, run: Run) -> None:
        """Count a finished run of the baseline `key` in later estimates."""
        if run.status != "completed" or run.metrics.total_cost_usd is None:
            return
        judge_usd = run.scorings[-1].judge_cost_usd if run.scorings else 0
        for name in (key, run.workflow_name):
            for task in {run.task, None}:  # None stands for any task.
                self._costs[name, task].append(run.metrics.total_cost_usd + (judge_usd or 0))

    def expected(self, cell: Cell) -> float | None:
        """Return the mean cost of this version on this task.

        Without such runs, fall back on other versions, then on other tasks.
        """
        for task in (cell.task.id, None):
            for name in (cell.workflow.key, cell.workflow.name):
                if costs := self._costs.get((name, task)):
                    return fmean(costs)
        return None

    def forecast(self, cells: Sequence[Cell], cap: float | None, *, at_most: bool) -> Forecast:
        """Return the forecast for one run of each of these cells."""
        worst = _total([cell.workflow.settings.max_budget_usd for cell in cells])
        expected = _total([self.expected(cell) for cell in cells])
        capped = cap is not None and (worst is None or cap < worst)
        return Forecast(len(cells), at_most, cap if capped else worst, capped, expected)


def spent_on(folder: RunFolder) -> float:
    """Return all that is known to have been paid for a run: every attempt, and every scoring."""
    folders = [folder, *map(RunFolder, folder.attempts.glob("*"))]
    ledgers = [path for each in folders for path in (each.ledger, each.judge_ledger)]
    return sum(Ledger.read(path).known_cost_usd for path in ledgers)


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))
