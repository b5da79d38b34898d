"""Validating a benchmark file, without a model or a clone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from orchestrator.app.loading import load_inputs, select_tasks
from orchestrator.config.benchmark import Benchmark

__all__ = ["check"]


def check(
    file: Path, tasks: Sequence[str] = (), tags: Sequence[str] = ()
) -> tuple[Benchmark, list[str]]:
    """Return the benchmark and its warnings, which include the settings that a run would refuse."""
    benchmark = select_tasks(load_inputs(file, warn=False), tasks, tags)
    return benchmark, [*benchmark.warnings, *benchmark.unsupported]
