"""A run, as it is stored."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from orchestrator.store.fields import Record, Score, Time
from orchestrator.store.scorings import Scoring

__all__ = ["UNSCORED_REASONS", "Attempt", "Metrics", "Reason", "Run"]

UNSCORED_REASONS = ("setup_error", "infrastructure", "cancelled")
"""The reasons under which a run gets no score. `run/termination.py` decides a run's reason."""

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
    "refusal",
    "setup_error",
    "infrastructure",
    "cancelled",
]


class Metrics(Record):
    """What a run took in time, tokens, money and tools. None means unknown."""

    total_runtime_ms: int | None = None
    total_tokens: int | None = None
    total_cost_usd: float | None = None
    turn_count: int | None = None
    prompt_count: int | None = None
    tokens_by_agent: dict[str, int] | None = None
    tokens_by_phase: dict[str, int] | None = None
    tokens_by_model: dict[str, int] | None = None
    tokens_by_kind: dict[str, int] | None = None
    cost_by_agent: dict[str, float | None] | None = None
    cost_by_phase: dict[str, float | None] | None = None
    cost_by_model: dict[str, float | None] | None = None
    substituted_models: dict[str, list[str]] | None = None
    """The models that answered in place of another, by the model that was asked for."""
    compactions: int | None = None
    """How often a conversation was summarised to make room in its context."""
    compaction_tokens: int | None = None
    compaction_cost_usd: float | None = None
    """Like `compaction_tokens`, this is a part of the total."""
    runtime_ms_by_phase: dict[str, int] | None = None
    developer_ms: int | None = None
    """The part of the runtime in which the Developer was answering."""
    waited_ms: int | None = None
    """Time spent waiting out the model service's faults. It is no part of the runtime."""
    tool_counts: dict[str, int] | None = None
    tool_errors: dict[str, int] | None = None
    commands: dict[str, int] | None = None
    skills: dict[str, int] | None = None
    subagents: dict[str, int] | None = None
    exact: bool | None = None
    """False if a reply was cut short, so that more may have been billed."""


class Attempt(Record):
    """An earlier attempt at a run, which failed through no fault of the workflow's."""

    termination_reason: Reason
    detail: str | None
    total_tokens: int | None
    total_cost_usd: float | None


class Run(Record):
    """The record of one workflow's run on one task, with its scorings."""

    run_id: str
    workflow_name: str
    score: Score | None = None
    timestamp: Time
    evaluation_id: str | None = None
    """The id of the batch."""
    duration_seconds: float | None = None
    metrics: Metrics = Field(default_factory=Metrics)
    ended_at: Time | None = None
    task: str | None = None
    workflow_type: str | None = None
    status: Literal["pending", "running", "completed", "failed"] = "completed"
    outcome: Literal["success", "partial", "failure"] | None = None
    termination_reason: Reason | None = None
    detail: str | None = None
    found_in: str | None = None
    """Where the work was found: the workspace, a branch or a worktree."""
    kind: Literal["isolated", "local", "manual"] | None = None
    image: str | None = None
    image_id: str | None = None
    provider: str | None = None
    """Who served the model, such as `anthropic` or `bedrock`. None if scripted or manual."""
    endpoint: str | None = None
    """The model service's host, with its port if one was given. None if scripted or manual."""
    notes: list[str] = Field(default_factory=list)
    refused_hosts: list[str] = Field(default_factory=list)
    broken_parts: list[str] = Field(default_factory=list)
    """The workflow's parts that took no effect, and that the user chose to go on without."""
    loaded_parts: list[str] = Field(default_factory=list)
    """The ids of the declared parts that Claude Code loaded."""
    failed_hooks: dict[str, int] = Field(default_factory=dict)
    """How often each hook failed during the run."""
    attempts: list[Attempt] = Field(default_factory=list)
    work_fingerprint: str | None = None
    scorings: list[Scoring] = Field(default_factory=list)

    @property
    def worker_finished(self) -> bool:
        """Whether the Worker has ended, for a reason under which its work is scored."""
        return self.termination_reason not in (None, *UNSCORED_REASONS)

    @property
    def scoring_fingerprint(self) -> str | None:
        return self.scorings[-1].fingerprint if self.scorings else None
