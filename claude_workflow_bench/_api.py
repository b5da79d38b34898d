"""The public functions."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

from structlog import get_logger

from claude_workflow_bench._setup import process_setup
from claude_workflow_bench._types import Baseline, Benchmark, Comparison, Run, Verdict
from orchestrator.app.check import check
from orchestrator.app.compare import compare as compare_baselines
from orchestrator.app.run import run as run_batch
from orchestrator.app.stored import open_stored
from orchestrator.batch.queue import Watcher
from orchestrator.errors import ConfigError
from orchestrator.store import records

__all__ = ["compare", "load", "run"]

log = get_logger(__name__)


def load(path: str | os.PathLike[str]) -> Benchmark:
    """Read and check a benchmark file, with no model.

    Raises:
        BenchError: With file, line and key.
    """
    with process_setup():
        benchmark, warnings = check(Path(path))
    return Benchmark(
        path=Path(path).resolve(),
        name=benchmark.name,
        tasks=tuple(task.id for task in benchmark.tasks),
        workflows=tuple(workflow.name for workflow in benchmark.workflows),
        warnings=tuple(warnings),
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
    question: Literal["better", "no-worse"] | None = None,
    informative: bool = False,
    max_cost: float | None = None,
    resume: bool = False,
    model_script: str | os.PathLike[str] | None = None,
    results_dir: str | os.PathLike[str] = "results",
) -> list[Run]:
    """Make, score and store a batch, as `bench run` does with the flags of these names.

    The call blocks and runs its own event loop, so async code must make it in a thread. A run that
    could not be made or scored has the status `failed`. Runs that never began are not in the list.

    Raises:
        BenchError: If the batch cannot start or go on. Finished runs are stored.
    """
    if not all(each is None or 0 < each < math.inf for each in (runs, jobs, max_cost)):
        raise ConfigError("`runs`, `jobs` and `max_cost` must be above 0.")
    if engine not in (None, "docker", "kubernetes", "local"):
        raise ConfigError(f"`engine` is `{engine}`, not `docker`, `kubernetes` or `local`.")
    if question not in (None, "better", "no-worse"):
        raise ConfigError(f"`question` is `{question}`, not `better` or `no-worse`.")
    options = {
        "runs": runs,
        "workflows": _names(workflows),
        "tasks": _names(tasks),
        "tags": _names(tags),
        "version": version,
        "jobs": jobs,
        "engine": engine,
        "until_decided": until_decided,
        "question": question,
        "informative": informative,
        "max_cost": max_cost,
    }
    with process_setup():
        finished = run_batch(
            benchmark.path,
            {name: value for name, value in options.items() if value not in (None, False, [])},
            results_dir=Path(results_dir),
            watch=lambda _: nullcontext(Watcher()),
            resume=resume,
            model_script=Path(model_script) if model_script else None,
        )
        if finished is None:
            return []
        batch = finished.batch
        if batch.stopped:
            log.warning("batch_stopped_early", message=batch.stopped)
        return [_public_run(r, batch.results.run_folder(r.run_id).path) for r in batch.runs]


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
        scripted: Read the runs of the scripted model. They are never read by default.

    Raises:
        BenchError: If there is no baseline, or one cannot be read.
    """
    with process_setup():
        stored = open_stored(benchmark.path, Path(results_dir), scripted=scripted)
        found = compare_baselines(stored, against)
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
                cost_verdict=row.cost_verdict,
                decision=row.decision,
                reason=row.reason,
            )
            for row in found.comparisons
        ),
        notes=(*found.notes, *found.caveats),
    )


def _public_run(record: records.Run, folder: Path) -> Run:
    fields = {"run_id", "workflow_name", "task", "status", "score", "outcome", "termination_reason"}
    metrics = {"total_runtime_ms", "total_tokens", "total_cost_usd"}
    return Run(
        **record.model_dump(include=fields),
        **record.metrics.model_dump(include=metrics),
        dir=folder,
    )


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
