"""The public functions."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import structlog

from claude_workflow_bench._types import Baseline, Benchmark, Comparison, Run, Verdict
from orchestrator.analysis import comparison
from orchestrator.batch.batch import Batch
from orchestrator.batch.queue import Watcher
from orchestrator.config.load import load_benchmark
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError, StorageError
from orchestrator.gateway.gateway import open_gateway
from orchestrator.report.console import route_logs
from orchestrator.store.batches import BatchOptions, Journal, to_resume
from orchestrator.store.results import Results

__all__ = ["compare", "load", "run"]


def load(path: str | os.PathLike[str]) -> Benchmark:
    """Read and check a benchmark file, with no model and no clone.

    Raises:
        BenchError: With file, line and key.
    """
    benchmark = load_benchmark(Path(path))
    return Benchmark(
        path=Path(path).resolve(),
        name=benchmark.name,
        tasks=tuple(task.id for task in benchmark.tasks),
        workflows=tuple(workflow.name for workflow in benchmark.workflows),
        warnings=(*benchmark.warnings, *benchmark.unsupported),
    )


def run(
    benchmark: Benchmark,
    *,
    runs: int | None = None,
    workflows: Sequence[str] = (),
    tasks: Sequence[str] = (),
    tags: Sequence[str] = (),
    version: str | None = None,
    jobs: int | None = None,
    engine: Literal["docker", "kubernetes", "local"] | None = None,
    until_decided: bool = False,
    max_cost: float | None = None,
    resume: bool = False,
    model_script: str | os.PathLike[str] | None = None,
    results_dir: str | os.PathLike[str] = "results",
) -> list[Run]:
    """Make, score and store a batch, as `bench run` does with the flags of these names.

    It blocks, and runs an event loop of its own: from async code, call it in a thread. A run that
    could not be made or scored has the status `failed`. Those never begun are not in the list.

    Raises:
        BenchError: If the batch cannot start or go on. Finished runs are stored.
    """
    if not all(each is None or 0 < each < math.inf for each in (runs, jobs, max_cost)):
        raise ConfigError("`runs`, `jobs` and `max_cost` must be above 0.")
    if engine not in (None, "docker", "kubernetes", "local"):
        raise ConfigError(f"`engine` is `{engine}`, not `docker`, `kubernetes` or `local`.")
    if not structlog.is_configured():
        route_logs()
    loaded, script = load_benchmark(benchmark.path), Path(model_script) if model_script else None
    results = Results(Path(results_dir), loaded.name, scripted=script is not None)
    order = BatchOptions(
        runs=runs or loaded.default_runs(until_decided=until_decided),
        workflows=_names(workflows),
        tasks=_names(tasks),
        tags=_names(tags),
        version=version,
        jobs=jobs or 1,
        engine=engine or "docker",
        until_decided=until_decided,
        max_cost=max_cost,
    )
    journals = to_resume(results) if resume else [Journal(order=order)]
    if not journals:
        return []
    journal = journals[-1]
    journal.order.max_cost = max_cost or journal.order.max_cost
    journal.order.jobs = jobs or journal.order.jobs
    journal.order.engine = engine or journal.order.engine
    engines = Engines.of(journal.order.engine, loaded)
    batch = Batch(loaded, journal, engines, open_gateway(loaded.prices, script), results)
    batch.run(Watcher())
    if batch.stopped:
        structlog.get_logger(__name__).warning(batch.stopped)
    shared = {"run_id", "workflow_name", "task", "status", "score", "outcome", "termination_reason"}
    return [
        Run(
            **each.model_dump(include=shared),
            **each.metrics.model_dump(
                include={"total_runtime_ms", "total_tokens", "total_cost_usd"}
            ),
            dir=results.run_folder(each.run_id).path,
        )
        for each in batch.runs
    ]


def compare(
    benchmark: Benchmark,
    *,
    against: str | None = None,
    scripted: bool = False,
    results_dir: str | os.PathLike[str] = "results",
) -> Comparison:
    """Compare the stored baselines, as `bench compare` does.

    Args:
        against: The reference's key. By default `direct`, else the oldest baseline.
        scripted: Read the runs of the scripted model. They are never taken unasked.

    Raises:
        BenchError: If there is no baseline, or one cannot be read.
    """
    loaded = load_benchmark(benchmark.path, inputs=False)
    results = Results(Path(results_dir), loaded.name, scripted=scripted)
    if not (baselines := results.read_all()):
        raise StorageError(f"No baselines in {results.folder}.")
    found = comparison.compare(loaded, baselines, against, scripted=scripted)
    return Comparison(
        baselines=tuple(
            Baseline(
                key=row.workflow_name,
                n=row.stats.n,
                mean=row.stats.mean,
                ci_95=row.stats.ci_95,
                mean_cost_usd=row.mean_cost_usd,
            )
            for row in found.baselines
        ),
        verdicts=tuple(
            Verdict(
                key=row.workflow_name,
                against=row.against,
                verdict=row.verdict,
                difference=row.difference,
                ci_95=row.ci_95,
                p_value=row.p_value,
                sentence=row.sentence,
            )
            for row in found.comparisons
        ),
        notes=(*found.notes, *found.caveats),
    )


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
