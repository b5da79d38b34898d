"""Tells from a task's scores whether more runs of it could tell workflows apart."""

from __future__ import annotations

from statistics import fmean, median_high
from typing import Literal

from orchestrator.stats.estimates import Groups

__all__ = ["RUNS_TO_KNOW", "Health", "health", "is_worth_running"]

Health = Literal["informative", "too_easy", "too_hard", "unknown"]

RUNS_TO_KNOW = 4
_NEARLY_ALL = 0.8


def health(workflows: Groups, min_difference: float) -> Health:
    """Return a task's health, given each workflow's scores on it.

    A task tells nothing if nearly all its runs, and most runs of each workflow, score alike. It is
    then too easy if that score is at the top, and otherwise too hard: no workflow gets further.
    """
    scores = [score for group in workflows for score in group]
    if len(scores) < RUNS_TO_KNOW:
        return "unknown"
    usual = median_high(scores)

    def usual_share(group: Groups) -> float:
        return fmean(abs(score - usual) <= min_difference / 2 for each in group for score in each)

    one_stands_out = any(usual_share([group]) <= 0.5 for group in workflows)
    if one_stands_out or usual_share(workflows) < _NEARLY_ALL:
        return "informative"
    return "too_easy" if usual >= 100 - min_difference else "too_hard"


def is_worth_running(state: Health) -> bool:
    return state in ("informative", "unknown")
