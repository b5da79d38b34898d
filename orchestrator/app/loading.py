"""Loading a benchmark for the use cases that work with its tasks, tests and plugins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from structlog import get_logger

from orchestrator.config.benchmark import Benchmark
from orchestrator.config.load import load_benchmark, load_prompt
from orchestrator.inputs.resolve import resolve_tasks

__all__ = ["OneOffTask", "load_inputs", "select_tasks"]

log = get_logger(__name__)


@dataclass(frozen=True)
class OneOffTask:
    """A task that is given on the command line, in place of a benchmark file."""

    prompt: str
    model: str | None
    criteria: Sequence[str]


def load_inputs(source: Path | OneOffTask, *, warn: bool = True) -> Benchmark:
    """Load a benchmark and check its inputs. Every use case that needs the inputs starts here.

    Args:
        source: A benchmark file, or a one-off task.
        warn: Whether to log the benchmark's warnings.
    """
    if isinstance(source, OneOffTask):
        benchmark = load_prompt(source.prompt, source.model, source.criteria)
    else:
        benchmark = load_benchmark(source)
    for warning in benchmark.warnings if warn else ():
        log.warning("benchmark_warning", message=warning)
    return resolve_tasks(benchmark)


def select_tasks(benchmark: Benchmark, tasks: Sequence[str], tags: Sequence[str]) -> Benchmark:
    """Keep the tasks that are named or tagged, or all of them if neither is given."""
    return benchmark.narrow(tasks=tasks, tags=tags) if tasks or tags else benchmark
