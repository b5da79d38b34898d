"""What the public functions return. Fields may be added. What is unknown is None."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

__all__ = ["Baseline", "Benchmark", "Comparison", "Run", "Verdict"]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A file that was found valid. `run` and `compare` read it again."""

    path: Path
    name: str
    tasks: tuple[str, ...]
    workflows: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Run:
    run_id: str
    workflow_name: str
    task: str
    dir: Path
    """Its folder, which holds `report.json`."""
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
    key: str
    n: int
    mean: float | None
    ci_95: tuple[float, float] | None
    mean_cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    key: str
    against: str
    verdict: Literal["better", "worse", "inconclusive"]
    difference: float | None
    ci_95: tuple[float, float] | None
    p_value: float | None
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    baselines: tuple[Baseline, ...]
    verdicts: tuple[Verdict, ...]
    notes: tuple[str, ...]
