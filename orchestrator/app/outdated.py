"""Notices when `--base` compares runs of tasks or tests that have been edited since."""

from __future__ import annotations

from collections.abc import Sequence

from structlog import get_logger

from orchestrator import folders
from orchestrator.analysis.matching import ScoredBaseline, match_runs, scored_baselines
from orchestrator.app.loading import load_inputs
from orchestrator.app.stored import StoredResults
from orchestrator.bundles import digest
from orchestrator.errors import BenchError, ConfigError
from orchestrator.inputs.fingerprints import task_fields
from orchestrator.scoring.plan import ScoringPlan, plan_all_scoring
from orchestrator.store.records import Run

__all__ = ["require_present_tasks", "warn_of_edited_tasks"]

_TASK_TEXTS = ("task prompt", "brief")

log = get_logger(__name__)


def warn_of_edited_tasks(stored: StoredResults) -> None:
    """Give as a warning what `require_present_tasks` refuses, since old runs may still be read."""
    if not stored.benchmark.base:
        return
    sides = scored_baselines(stored.benchmark, stored.baselines, (), ())
    pairs = [(sides[now.key], sides[then.key]) for then, now in stored.benchmark.base_pairs()]
    try:
        require_present_tasks(stored, pairs)
    except BenchError as error:
        log.warning("tasks_edited", message=str(error))


def require_present_tasks(
    stored: StoredResults, pairs: Sequence[tuple[ScoredBaseline, ScoredBaseline]]
) -> None:
    """Raise a ConfigError if a pair's runs had other prompts or tests than the working tree has."""
    if not (pairs and stored.file):
        return
    with folders.scratch("inputs") as scratch:
        plans = plan_all_scoring(load_inputs(stored.file, warn=False), stored.results, scratch)
    for candidate, reference in pairs:
        # The gate itself refuses a reference whose runs differ from the candidate's.
        runs = match_runs(candidate, reference).candidate
        for plan in plans:
            if plan.task.id in runs:
                _require_present(candidate, runs[plan.task.id][-1], plan, stored.benchmark.base)


def _require_present(side: ScoredBaseline, run: Run, plan: ScoringPlan, base: str | None) -> None:
    then = side.baseline.fingerprints.get(run.work_fingerprint or "", {})
    now = task_fields(plan.task, None)
    if any(then.get(field) != now[field] for field in _TASK_TEXTS):
        raise ConfigError(
            f"The task `{run.task}` has changed since the runs of {side.key} were made."
            f" `bench run FILE --base {base}` makes new ones."
        )
    if run.scoring_fingerprint != digest(plan.fingerprint):
        raise ConfigError(
            f"The scoring of `{run.task}` has changed since the runs of {side.key} were scored."
            " `bench rescore FILE` brings them up to date, and pays for no Worker. If their folders"
            f" are not here, `bench run FILE --base {base}` makes new ones."
        )
