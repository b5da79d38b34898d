"""A run's scoring, as it is stored."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from orchestrator.store.fields import Record, Score, Time

__all__ = ["CriterionScore", "Scoring"]


class CriterionScore(Record):
    name: str
    kind: Literal["tests", "command", "judged"]
    weight: float
    score: Score | None


class Scoring(Record):
    fingerprint: str
    timestamp: Time
    score: Score | None
    passed: bool | None
    criteria: list[CriterionScore]
    rubrics: dict[str, dict[str, int | None]] = Field(default_factory=dict)
    """From 1 to 5, by document and dimension. None is N/A."""
    judge_tokens: int
    judge_cost_usd: float | None
    notes: list[str] = Field(default_factory=list)
    error: str | None
