"""A run's scoring, as it is stored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from orchestrator.store.fields import Record, Score, Time

__all__ = ["CriterionScore", "Measures", "Scoring", "all_passed"]


class CriterionScore(Record):
    name: str
    kind: Literal["tests", "command", "judged", "rubric", "behaviour", "expectation"]
    weight: float
    score: Score | None
    spread: float | None = None
    """The judge's highest sample minus its lowest, if there are several."""


class Measures(Record):
    """The size of a change, without working papers, lock files and binary files."""

    files: int
    lines_added: int
    lines_removed: int
    test_lines: int
    """The number of added lines that are in test files."""
    functions: int | None = None
    """Functions added or changed outside test files. None if the code could not be analysed."""
    mean_complexity: float | None = None
    max_complexity: int | None = None


class Scoring(Record):
    """The result of scoring a run once. `bench rescore` adds another to the run."""

    fingerprint: str
    timestamp: Time
    score: Score | None
    passed: bool | None
    criteria: list[CriterionScore]
    rubrics: dict[str, dict[str, int | None]] = Field(default_factory=dict)
    """From 1 to 5, by document and dimension. None is N/A."""
    rubrics_fingerprint: str | None = None
    """None if a document was found and could not be rated."""
    measures: Measures | None = None
    judge_tokens: int | None
    judge_cost_usd: float | None
    notes: list[str] = Field(default_factory=list)
    error: str | None

    @property
    def is_pass(self) -> bool | None:
        """Whether the run passed. In the first release, `passed` also counted observations."""
        has_observations = any(not each.weight for each in self.criteria)
        return all_passed(self.criteria) if has_observations else self.passed


def all_passed(criteria: Iterable[CriterionScore]) -> bool | None:
    """Tell whether all weighted criteria that can pass did. None without any, or if one is open."""
    scores = [c.score for c in criteria if c.weight and c.kind not in ("judged", "rubric")]
    return set(scores) == {100} if scores and None not in scores else None
