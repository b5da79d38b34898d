"""Works out how often a skill fires on the queries of a trigger list."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.analysis import measures
from orchestrator.analysis.models import Triggers, WrongQuery
from orchestrator.analysis.observations import rate_of
from orchestrator.config.formats.triggers import SHOULD_FIRE, SHOULD_NOT_FIRE
from orchestrator.store.baseline import ByTask

__all__ = ["trigger_rates"]


def trigger_rates(runs: ByTask, prompts: Mapping[str | None, str]) -> Triggers | None:
    """Return the rates and the queries that went wrong, or None if there are no such runs."""
    # An edited query is a new task, and its old wording must not count any more.
    scores = measures.criteria(
        {task: runs[task] for task in runs if task in prompts or not prompts}
    )
    wanted, unwanted = scores.get(SHOULD_FIRE, {}), scores.get(SHOULD_NOT_FIRE, {})
    if not (wanted or unwanted):
        return None
    alarms = [[100 - score for score in group] for group in unwanted.values()]
    wrong = [
        WrongQuery(
            query=prompts.get(task, str(task)),
            should_trigger=task in wanted,
            wrong=group.count(0),
            n=len(group),
        )
        for task, group in (wanted | unwanted).items()
        if 0 in group
    ]
    return Triggers(
        hit_rate=rate_of(wanted.values()) if wanted else None,
        false_alarm_rate=rate_of(alarms) if alarms else None,
        wrong=sorted(wrong, key=lambda each: -each.wrong / each.n),
    )
