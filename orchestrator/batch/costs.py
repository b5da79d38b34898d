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

_ANY_WORKFLOW = ""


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
        self._cut_short_usd: dict[tuple[str, str | None], float] = {}
        """By baseline key and task: the dearest run that was cut short since one last finished."""
        for key, baseline in baselines.items():
            for run in baseline.runs:
                self.add(key, run)

    def add(self, key: str, run: Run) -> None:
        """Count a run of the baseline `key` that has ended in later estimates."""
        if run.status != "completed":
            so_far = self._cut_short_usd.get((key, run.task), 0)
            self._cut_short_usd[key, run.task] = max(so_far, _paid_before_cut(run))
            return
        if run.metrics.total_cost_usd is None:
            return
        self._cut_short_usd.pop((key, run.task), None)
        judge_usd = run.scorings[-1].judge_cost_usd if run.scorings else 0
        for name in (key, run.workflow_name, _ANY_WORKFLOW):
            for task in {run.task, None}:  # None stands for any task.
                self._costs[name, task].append(run.metrics.total_cost_usd + (judge_usd or 0))

    def expected(self, cell: Cell) -> float | None:
        """Return the mean cost of similar runs, or the cost of one that was cut short if more."""
        mean, at_least = self._mean(cell, cell.workflow.key, cell.workflow.name), self._floor(cell)
        mean = self._dearest_variant(cell) if mean is None else mean
        return at_least if at_least > (mean or 0) else mean

    def reliable(self, cell: Cell) -> float | None:
        """Return an estimate only if this version's own runs back it, and none has outgrown it.

        A new version can cost many times what the last one did.
        """
        own = self._mean(cell, cell.workflow.key)
        own = self._dearest_variant(cell) if own is None else own
        if own is None or self._floor(cell) > own:
            return None
        return max(own, self.expected(cell) or 0)

    def _dearest_variant(self, cell: Cell) -> float | None:
        """Return the highest cost on a variant's task, in a batch of variants of one workflow."""
        costs = self._costs.get((_ANY_WORKFLOW, cell.task.id))
        return max(costs) if costs and cell.workflow.variant_of else None

    def _floor(self, cell: Cell) -> float:
        return self._cut_short_usd.get((cell.workflow.key, cell.task.id), 0)

    def _mean(self, cell: Cell, *names: str) -> float | None:
        """Return the mean cost under the first name that has runs of this task, or else of any."""
        for task in (cell.task.id, None):
            for name in names:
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


def _paid_before_cut(run: Run) -> float:
    """Return the most that one attempt at an unfinished run had cost when it was stopped."""
    costs = [a.total_cost_usd for a in run.attempts if a.termination_reason == "cancelled"]
    if run.termination_reason == "cancelled" or run.worker_finished:
        costs.append(run.metrics.total_cost_usd)
    return max(filter(None, costs), default=0)


def _total(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))
