"""Whether a batch may start another run, and when it should stop. No I/O."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.gateway.faults import Fault
from orchestrator.gateway.gateway import BatchBudget
from orchestrator.store.records import Run

__all__ = ["RunCost", "StopRule", "fits_budget"]

MAX_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class RunCost:
    """What is known about the cost of a run that is waiting or under way."""

    expected_usd: float | None
    """The mean cost of similar runs. None if none has finished yet."""
    limit_usd: float | None = None
    """The run's own `max_budget_usd`."""
    paid_usd: float = 0


def fits_budget(budget: BatchBudget, running: Sequence[RunCost], candidate: RunCost) -> bool:
    """Return whether the running runs and one more are likely to end within the batch's cap.

    A run that the cap cuts short is paid for and has no score, so it is better not started.
    """
    cap = budget.limit_usd
    if cap is None:
        return True

    def still_to_pay(run: RunCost) -> float:
        expected = run.expected_usd
        if expected is None:
            # A lone run of unknown cost must start, or no cost would ever be known.
            expected = (run.limit_usd or cap) if running else 0
        return max(0, expected - run.paid_usd)

    committed = sum(map(still_to_pay, [*running, candidate]))
    return not budget.exhausted and budget.spent_usd + committed <= cap


class StopRule:
    """Follows the runs that end, and says when more runs would only waste money."""

    def __init__(self) -> None:
        self._failures_in_a_row = 0

    def after(self, run: Run, *, has_work: bool, rate_limit: Fault | None) -> str | None:
        """Count a run that has ended, and return why the batch should stop, if it should.

        Args:
            has_work: Whether the run's work reached its folder.
            rate_limit: A rate limit that outlasted `--patience`, or a fault that no wait mends.
        """
        unfetched = run.worker_finished and not has_work
        our_failure = unfetched or run.termination_reason == "infrastructure"
        self._failures_in_a_row = self._failures_in_a_row + 1 if our_failure else 0
        if rate_limit and run.status != "completed":
            if rate_limit.wrong_setup:
                return rate_limit.text
            if rate_limit.empty_account:
                return f"The account is out of credit or at its spending limit. {rate_limit.text}"
            return f"A rate limit did not pass within --patience. {rate_limit.text}"
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            return f"{self._failures_in_a_row} runs in a row failed through no fault of theirs."
        return None
