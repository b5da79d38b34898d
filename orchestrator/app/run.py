"""Running a batch: making runs, scoring them and adding them to their baselines."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structlog import get_logger

from orchestrator import folders
from orchestrator.analysis.models import Comparison
from orchestrator.app.compare import compare
from orchestrator.app.debug_log import debug_log, debug_log_path
from orchestrator.app.engines import open_engines
from orchestrator.app.loading import OneOffTask, load_inputs
from orchestrator.app.stored import StoredResults, with_present_versions
from orchestrator.batch.batch import Batch
from orchestrator.batch.queue import Watcher
from orchestrator.config.benchmark import Benchmark
from orchestrator.config.plugins import is_remote
from orchestrator.errors import ConfigError, EngineError
from orchestrator.gateway.gateway import open_gateway
from orchestrator.gateway.retries import PATIENCE_SECONDS
from orchestrator.inputs.base_ref import resolve_base
from orchestrator.stats.sequential import default_cap
from orchestrator.store.batches import BatchOptions, Journal, to_resume, unfinished
from orchestrator.store.results import Results

__all__ = ["DEMO_FILE", "FinishedBatch", "OneOffTask", "demo", "run"]

DEMO_FILE = folders.bundled("benchmarks") / "demo" / "benchmark.yaml"
_MAY_CHANGE_ON_RESUME = ("engine", "jobs", "retries", "max_cost", "baseline_limit", "allow_broken")

Watch = Callable[[Batch], AbstractContextManager[Watcher]]
"""Called just before a batch starts. The context lasts until the batch ends, however it ends."""

log = get_logger(__name__)


@dataclass(frozen=True)
class FinishedBatch:
    """A batch that has ended. Some of its runs may have failed."""

    benchmark: Benchmark
    """The whole benchmark, also if the batch ran only a part of it."""
    batch: Batch
    file: Path | None
    """The benchmark file. A one-off task has none."""

    @property
    def debug_log(self) -> Path:
        return debug_log_path(self.batch.results, self.batch.journal.id)

    def comparison(self) -> Comparison | None:
        """Compare all the stored baselines, or return None if there are none."""
        batch = self.batch
        if not (batch.benchmark.workflows and (baselines := batch.results.read_all())):
            return None
        file = self.file if batch.results.is_stored else None  # Only stored runs can be added to.
        if batch.benchmark.base:
            stored = StoredResults(batch.benchmark, batch.results, baselines, file)
            return None if stored.missing_for_base else compare(stored, details=False)
        benchmark = with_present_versions(self.benchmark, batch.results, baselines)
        against = batch.against if batch.against in baselines else None
        return compare(
            StoredResults(benchmark, batch.results, baselines, file), against, details=False
        )


def run(
    source: Path | OneOffTask,
    options: Mapping[str, Any],
    *,
    results_dir: Path,
    watch: Watch,
    resume: bool = False,
    store: bool = True,
    model_script: Path | None = None,
    patience_seconds: float = PATIENCE_SECONDS,
) -> FinishedBatch | None:
    """Run a new batch, or resume the newest unfinished one. Return None if there is none to resume.

    Args:
        source: A benchmark file, or a one-off task.
        options: The fields of `BatchOptions` that the user gave. The others take their defaults,
            or keep their values in a resumed batch.
        store: Whether the runs join their baselines.
    """
    benchmark = load_inputs(source)
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    requested = _batch_options(benchmark, options, one_off=isinstance(source, OneOffTask))
    if resume and not store:
        results = _unfinished_unstored(results)
    if resume:
        journal = _resumed_journal(results, {name: getattr(requested, name) for name in options})
    else:
        journal = _new_journal(results, requested)
    if journal is None:
        return None
    if not (store or resume):
        results.make_ready()
        results = results.unstored(journal.id)
    with debug_log(results, journal.id):
        gateway = open_gateway(benchmark.prices, model_script, patience_seconds)
        engines = open_engines(benchmark, journal.order.engine)
        batch = Batch(benchmark, journal, engines, gateway, results)
        return _run_batch(benchmark, batch, watch, source if isinstance(source, Path) else None)


def demo(runs: int, engine: str | None, results_dir: Path, watch: Watch) -> FinishedBatch:
    """Run the bundled demo with its scripted model, locally if the default engine is absent."""
    benchmark = load_inputs(DEMO_FILE)
    try:
        engines = open_engines(benchmark, engine)
    except EngineError as error:
        if engine:
            raise
        log.warning("demo_runs_locally", message=f"{error}\nThe demo runs locally instead.")
        engines = open_engines(benchmark, "local")
    results = Results(results_dir, benchmark.name, scripted=True)
    journal = Journal(order=BatchOptions(runs=runs, jobs=2, engine=engines.name))
    with debug_log(results, journal.id):
        gateway = open_gateway(benchmark.prices, DEMO_FILE.with_name("script.yaml"))
        return _run_batch(
            benchmark, Batch(benchmark, journal, engines, gateway, results), watch, DEMO_FILE
        )


def _run_batch(
    benchmark: Benchmark, batch: Batch, watch: Watch, file: Path | None
) -> FinishedBatch:
    log.debug("batch_options", **batch.journal.order.model_dump())
    with watch(batch) as watcher:
        batch.run(watcher)
    return FinishedBatch(benchmark, batch, file)


def _batch_options(
    benchmark: Benchmark, given: Mapping[str, Any], *, one_off: bool
) -> BatchOptions:
    runs = benchmark.default_runs(until_decided=given.get("until_decided", False))
    defaults: dict[str, Any] = {"runs": 1, "workflows": ["direct"]} if one_off else {"runs": runs}
    options = BatchOptions(**{**defaults, **given})
    if options.question:
        options.until_decided = True
        if "runs" not in given:
            chosen = benchmark.narrow(options.workflows, options.tasks, tags=options.tags)
            options.runs = default_cap(len(chosen.tasks))
    if options.base is not None:
        if options.version or options.plugins:
            raise ConfigError("--base takes no --version or --plugin: the file says what to run.")
        options.base_commit = resolve_base(benchmark, options.base)
    # The batch may be resumed from another folder.
    options.plugins = [
        plugin if is_remote(plugin) else str(Path(plugin).expanduser().resolve())
        for plugin in options.plugins
    ]
    return options


def _new_journal(results: Results, options: BatchOptions) -> Journal:
    if unfinished(results):
        advice = "This is a new one; --resume finishes the newest."
        log.info("earlier_batch_unfinished", message=f"An earlier batch is unfinished. {advice}")
    return Journal(order=options)


def _unfinished_unstored(results: Results) -> Results:
    """Return the results of the newest batch of `--no-store` that can be resumed."""
    if not (waiting := [each for each in results.all_unstored() if unfinished(each)]):
        raise ConfigError(f"No batch of --no-store is unfinished in {results.folder}.")
    return waiting[-1]


def _resumed_journal(results: Results, given: Mapping[str, Any]) -> Journal | None:
    if not (journals := to_resume(results)):
        message = f"There is no unfinished batch in {results.folder}, so nothing was run."
        log.info("nothing_to_resume", message=message)
        return None
    *older, journal = journals
    for name, value in given.items():
        if name in _MAY_CHANGE_ON_RESUME:
            setattr(journal.order, name, value)
        elif value != (kept := getattr(journal.order, name)):
            message = f"The resumed batch keeps its own `{name}`: {kept}."
            log.warning("option_ignored_on_resume", message=message)
    more = f" {len(older)} older one(s) can be resumed after it." if older else ""
    log.info("batch_resumed", message=f"Resuming the batch {journal.id}.{more}")
    return journal
