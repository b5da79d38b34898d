"""A baseline, as it is stored."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue, PositiveInt, field_validator

from orchestrator.config.benchmark import Content
from orchestrator.stats.estimates import ALPHA
from orchestrator.stats.sequential import Question
from orchestrator.store.fields import Fingerprint, Record, Time
from orchestrator.store.records import Run

__all__ = [
    "Baseline",
    "ByTask",
    "Schedule",
    "Screening",
    "identity_of",
    "joined_copies",
    "scored_versions",
    "scores_of",
    "without_aside",
    "workflow_of",
]

ByTask = dict[str | None, list[Run]]


class Schedule(Record):
    """When `--until-decided` looks at a comparison. It is fixed before the runs are made."""

    created_at: Time
    looks: list[PositiveInt] = Field(min_length=1)
    """The number of runs of each task at each look."""
    level: float = Field(gt=0, le=ALPHA)
    comparisons: PositiveInt
    min_difference: float
    stored: dict[str, tuple[int, int]]
    """For each task, the runs that this baseline and its reference began with."""
    fixed_reference: bool
    """Whether the reference gets no new runs."""
    question: Question | None = None
    """The one direction that the looks ask about. None asks about both."""


class Screening(Record):
    """The tasks that `--informative` chose for a batch, and the stored runs that chose them."""

    keys: list[str]
    """The baselines that the batch compares."""
    tasks: list[str]
    left_out: list[str]
    run_ids: list[str]


class StoredContent(Record):
    """Which content of its workflow a baseline holds."""

    version: str
    """The version that `auto` gives that content."""
    commit: str | None = None
    uncommitted: bool = False


class Baseline(Record):
    """All stored runs of one version of one workflow. Its file is named after its key."""

    format: Literal[1] = 1
    workflow_name: str
    workflow_version: str = "1.0.0"
    model: str | None = None
    runs: list[Run]
    stats: dict[str, JsonValue] = Field(default_factory=dict)
    """A summary for people who read the file. bench never reads it back."""
    updated_at: Time | None = None
    pruned_at: Time | None = None
    fingerprints: dict[str, Fingerprint] = Field(default_factory=dict)
    """The fields behind the digests that runs and scorings carry."""
    schedules: dict[str, Schedule] = Field(default_factory=dict)
    """The schedules of `--until-decided`, by the key of the reference."""
    screening: Screening | None = None
    """The choice of tasks for this baseline's newest `--informative` batch."""
    content: StoredContent | None = None
    """None unless all the runs are known to be of one content."""
    files: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For a fingerprint's digest of plugins or `files`, each file's digest by its name."""

    @field_validator("runs")
    @classmethod
    def _count_each_once(cls, runs: list[Run]) -> list[Run]:
        """Join the copies of a run, which a conflict that was resolved by hand can leave."""
        distinct: dict[object, Run] = {}
        for run in runs:
            earlier = distinct.get(identity := identity_of(run))
            distinct[identity] = joined_copies(earlier, run) if earlier else run
        return list(distinct.values())

    def note_content(self, content: Content, *, proven: bool) -> None:
        """Record the content of a new run. `proven` says that all the other runs share it."""
        self.files |= content.listings
        known = self.content if self.content and self.content.version == content.version else None
        new = StoredContent(
            version=content.version, commit=content.commit, uncommitted=content.uncommitted
        )
        if known:  # The first commit that holds the content exactly is kept.
            self.content = max(known, new, key=lambda c: (bool(c.commit), not c.uncommitted))
        else:
            self.content = new if proven else None

    def by_scoring(self) -> dict[str | None, dict[str | None, list[Run]]]:
        """Return the scored runs, oldest first, by task and by scoring fingerprint.

        The first fingerprint of each task is the one that comparisons use.
        """
        tasks: dict[str | None, dict[str | None, list[Run]]] = {}
        failed_scorings = set()
        for run in sorted(self.runs, key=lambda run: run.timestamp)[::-1]:
            for reading in scored_versions(run):
                groups = tasks.setdefault(run.task, {})
                groups.setdefault(reading.scoring_fingerprint, []).append(reading)
                if run.score is None:
                    failed_scorings.add((run.task, run.scoring_fingerprint))
        for task, groups in tasks.items():
            order = list(groups)  # The newest run's newest fingerprint comes first.
            if (task, order[0]) in failed_scorings:
                order = _widest_first(groups)
            tasks[task] = {fingerprint: groups[fingerprint][::-1] for fingerprint in order}
        return dict(sorted(tasks.items(), key=lambda item: item[0] or ""))

    def scored_alike(self) -> ByTask:
        """Return, for each task, the runs under the first fingerprint of `by_scoring`."""
        return {task: next(iter(groups.values())) for task, groups in self.by_scoring().items()}

    def scores(self) -> dict[str | None, list[float]]:
        """Return the scores of `scored_alike`."""
        return {task: scores_of(runs) for task, runs in self.scored_alike().items()}


def _widest_first(groups: dict[str | None, list[Run]]) -> list[str | None]:
    """Order fingerprints so that, of those with the newest run, the one with most runs leads.

    This keeps a rescoring that failed for some runs from shrinking the baseline.
    """
    newest_id = next(iter(groups.values()))[0].run_id

    def coverage(fingerprint: str | None) -> int:
        runs = groups[fingerprint]
        return len(runs) if runs[0].run_id == newest_id else 0

    return sorted(groups, key=coverage, reverse=True)


def identity_of(run: Run) -> tuple[object, ...]:
    """Return what two copies of a run share. In the oldest files, the id alone is not unique."""
    return run.run_id, run.task, run.evaluation_id or run.timestamp


def joined_copies(ours: Run, theirs: Run) -> Run:
    """Return the copy of a run that got further, with the scorings of both."""

    def progress(run: Run) -> tuple[bool, datetime, datetime]:
        last_scored = run.scorings[-1].timestamp if run.scorings else run.timestamp
        return any(scored_versions(run)), run.timestamp, last_scored

    further, other = sorted([ours, theirs], key=progress, reverse=True)
    if other.timestamp != further.timestamp:  # That was an earlier attempt, with other work.
        return further
    scorings = [
        *(each for each in other.scorings if each not in further.scorings),
        *further.scorings,
    ]
    return further.model_copy(update={"scorings": sorted(scorings, key=lambda s: s.timestamp)})


def scored_versions(run: Run) -> Iterator[Run]:
    """Yield the run as it stood after its last good scoring of each fingerprint, newest first."""
    seen = set()
    if run.score is not None:
        seen.add(run.scoring_fingerprint)
        yield run
    for count in range(len(run.scorings) - 1, 0, -1):
        scoring = run.scorings[count - 1]
        if scoring.score is not None and scoring.fingerprint not in seen:
            seen.add(scoring.fingerprint)
            yield run.model_copy(update={"score": scoring.score, "scorings": run.scorings[:count]})


def scores_of(runs: list[Run]) -> list[float]:
    return [run.score for run in runs if run.score is not None]


def without_aside(key: str) -> str:
    """Return the key of the baseline that one was set aside from, or else the key itself."""
    return re.sub(r"\+aside\.[0-9a-f]+$", "", key)


def workflow_of(key: str, baseline: Baseline) -> str:
    """Return the name that a workflow's versions share. Older files hold the key as the name."""
    name = baseline.workflow_name
    return name if key.startswith(f"{name}-v") else key.rpartition("-v")[0] or key
