"""The results of the public functions. Fields may be added. An unknown value is None."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

__all__ = ["Baseline", "Benchmark", "Comparison", "Run", "Verdict"]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A valid benchmark file. `run` and `compare` read the file again."""

    path: Path
    name: str
    tasks: tuple[str, ...]
    workflows: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Run:
    """One workflow's work on one task."""

    run_id: str
    workflow_name: str
    task: str
    dir: Path
    """The run's folder, which holds `report.json`."""
    status: str
    """`completed`, or `failed` if it could not be made or scored."""
    score: float | None
    outcome: str
    termination_reason: str
    total_runtime_ms: int | None
    total_tokens: int | None
    total_cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """A summary of the stored runs of one version of a workflow."""

    key: str
    n: int
    mean: float | None
    ci_95: tuple[float, float] | None
    mean_cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """How the baseline `key` compares with the baseline `against`."""

    key: str
    against: str
    verdict: Literal["better", "worse", "inconclusive"]
    difference: float | None
    ci_95: tuple[float, float] | None
    p_value: float | None
    sentence: str
    cost_verdict: Literal["cheaper", "dearer", "inconclusive"] = "inconclusive"
    decision: Literal["adopt", "keep", "undecided"] = "undecided"
    reason: str = ""
    """The decision and its reason, in one sentence."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Every baseline of a benchmark, and a verdict on each but the reference."""

    baselines: tuple[Baseline, ...]
    verdicts: tuple[Verdict, ...]
    notes: tuple[str, ...]
