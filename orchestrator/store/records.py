"""What is stored: runs, their scorings, and the baselines that hold them."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from sandbox.contract import BaseSchema

__all__ = [
    "FORMAT",
    "UNSCORED_REASONS",
    "Baseline",
    "CriterionScore",
    "Fingerprint",
    "Metrics",
    "Reason",
    "Run",
    "Scoring",
    "changed_fields",
]

FORMAT = 1
UNSCORED_REASONS = ("setup_error", "infrastructure", "cancelled")

Fingerprint = dict[str, JsonValue]
Reason = Literal[
    "completed",
    "timeout",
    "budget",
    "token_limit",
    "max_turns",
    "loop",
    "memory",
    "output_limit",
    "crashed",
    "setup_error",
    "infrastructure",
    "cancelled",
]
Score = Annotated[float, Field(ge=0, le=100)]
Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class _Record(BaseSchema):
    # Keys that another writer added survive a merge.
    model_config = ConfigDict(extra="allow")


class Metrics(_Record):
    total_runtime_ms: int | None = None
    total_tokens: int | None = None
    total_cost_usd: float | None = None
    turn_count: int | None = None
    prompt_count: int | None = None
    tokens_by_agent: dict[str, int] | None = None
    tokens_by_phase: dict[str, int] | None = None
    tokens_by_model: dict[str, int] | None = None
    tokens_by_kind: dict[str, int] | None = None
    tool_counts: dict[str, int] | None = None
    exact: bool | None = None
    """False if a reply was cut short, so that more may have been billed."""


class CriterionScore(_Record):
    name: str
    kind: Literal["tests", "command", "judged"]
    weight: float
    score: Score | None


class Scoring(_Record):
    fingerprint: str
    timestamp: Time
    score: Score | None
    passed: bool | None
    criteria: list[CriterionScore]
    judge_tokens: int
    judge_cost_usd: float | None
    notes: list[str] = Field(default_factory=list)
    error: str | None


class Run(_Record):
    run_id: str
    workflow_name: str
    score: Score | None = None
    timestamp: Time
    evaluation_id: str | None = None
    """The batch."""
    duration_seconds: float | None = None
    metrics: Metrics = Field(default_factory=Metrics)
    task: str | None = None
    status: Literal["pending", "running", "completed", "failed"] = "completed"
    outcome: Literal["success", "partial", "failure"] | None = None
    termination_reason: Reason | None = None
    detail: str | None = None
    found_in: str | None = None
    image: str | None = None
    work_fingerprint: str | None = None
    scorings: list[Scoring] = Field(default_factory=list)

    @property
    def scoring_fingerprint(self) -> str | None:
        return self.scorings[-1].fingerprint if self.scorings else None


class Baseline(_Record):
    format: int = FORMAT
    workflow_name: str
    workflow_version: str = "1.0.0"
    model: str | None = None
    runs: list[Run]
    stats: dict[str, JsonValue] = Field(default_factory=dict)
    """For people who read the file. bench works them out anew each time."""
    updated_at: Time | None = None
    fingerprints: dict[str, Fingerprint] = Field(default_factory=dict)
    """The fields behind the digests that runs and scorings carry."""

    def scored_alike(self) -> dict[str | None, list[Run]]:
        """Return, for each task, the scored runs that were scored as its newest one was."""
        by_task: dict[str | None, list[Run]] = {}
        for run in sorted(self.runs, key=lambda run: run.timestamp, reverse=True):
            if run.score is not None:
                alike = by_task.setdefault(run.task, [])
                if not alike or alike[0].scoring_fingerprint == run.scoring_fingerprint:
                    alike.append(run)
        return by_task

    def scores(self) -> dict[str | None, list[float]]:
        """Return the scores of `scored_alike`."""
        return {
            task: [run.score for run in runs if run.score is not None]
            for task, runs in self.scored_alike().items()
        }


def changed_fields(old: Fingerprint, new: Fingerprint) -> list[str]:
    """Return the fields in which two fingerprints differ."""
    return [name for name in new | old if old.get(name) != new.get(name)]
