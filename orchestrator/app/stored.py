"""Opening a benchmark's stored results, for the use cases that only read or prune them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from structlog import get_logger

from orchestrator import folders
from orchestrator.config.benchmark import AUTO_VERSION, Benchmark, Workflow
from orchestrator.config.load import load_benchmark
from orchestrator.errors import BenchError, StorageError
from orchestrator.inputs.base_ref import resolve_base, with_base
from orchestrator.inputs.versions import name_versions, with_stored_names
from orchestrator.store.ablations import stored_ablations
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import unfinished_batches
from orchestrator.store.results import Results

__all__ = ["StoredResults", "open_stored", "with_present_versions"]

log = get_logger(__name__)


@dataclass(frozen=True)
class StoredResults:
    """A benchmark, its results folder and the baselines in that folder."""

    benchmark: Benchmark
    results: Results
    baselines: dict[str, Baseline]
    file: Path | None = None
    """The benchmark file, as the user named it. A one-off task has none."""

    @property
    def run_command(self) -> list[str]:
        """The `bench run` command that adds to these results, or nothing if there is no file."""
        if self.file is None:
            return []
        command, folder = ["bench", "run", str(self.file)], self.results.places[0]
        if self.benchmark.base:
            command += ["--base", self.benchmark.base]
        if folder != Path("results").resolve():
            command += ["--results-dir", os.path.relpath(folder)]
        return [*command, "--model-script", "SCRIPT"] if self.results.scripted else command

    @property
    def missing_for_base(self) -> list[Workflow]:
        """The sides of `--base` that have no baseline."""
        sides = self.benchmark.workflows if self.benchmark.base else []
        return [each for each in sides if each.key not in self.baselines]

    def require_baselines(self) -> None:
        base = self.benchmark.base
        if sides := self.missing_for_base:
            where = {True: f"at {base}", False: "as it is now"}
            names = " or ".join(f"`{each.name}` {where[each.at_base]}" for each in sides)
            raise StorageError(
                f"{self.results.folder} has no runs of {names}. `bench run FILE --base {base}`"
                " makes them."
            )
        if not (self.baselines or base):
            raise StorageError(self.no_baselines_message())

    def no_baselines_message(self) -> str:
        problem = f"No baselines in {self.results.folder}."
        if unfinished_batches(self.results) or unfinished_batches(self.results.scripted_twin()):
            return f"{problem} A batch is unfinished: see `bench run --resume`."
        return f"{problem} `bench run` makes them."


def open_stored(
    file: Path,
    results_dir: Path,
    *,
    scripted: bool,
    fall_back_to_scripted: bool = False,
    base: str | None = None,
) -> StoredResults:
    """Read a benchmark's baselines. The tests and plugins that the file names need not exist.

    Args:
        scripted: Read the scripted model's runs.
        fall_back_to_scripted: Read those too if there are no others.
        base: A git ref. The benchmark then holds the workflows that changed, there and here.
    """
    benchmark = load_benchmark(file, inputs=False)
    results = Results(results_dir, benchmark.name, scripted=scripted)
    baselines = results.read_all()
    if fall_back_to_scripted and not (scripted or baselines or stored_ablations(results)):
        scripted_results = results.scripted_twin()
        if (baselines := scripted_results.read_all()) or stored_ablations(scripted_results):
            results = scripted_results
            log.info(
                "reading_scripted_runs",
                message="There are no runs of a real model, so these are the scripted ones.",
            )
    if base is None:
        benchmark = with_present_versions(benchmark, results, baselines)
    else:
        commit = resolve_base(benchmark, base)
        with folders.scratch("inputs") as scratch:
            benchmark = with_base(benchmark, base, commit, results.places, scratch)
        benchmark = with_stored_names(benchmark, baselines)
    return StoredResults(benchmark, results, baselines, file)


def with_present_versions(
    benchmark: Benchmark, results: Results, baselines: Mapping[str, Baseline]
) -> Benchmark:
    """Replace each version `auto` with the one that the workflow's content is stored under."""
    if all(workflow.version != AUTO_VERSION for workflow in benchmark.workflows):
        return benchmark
    try:
        with folders.scratch("inputs") as scratch:
            return with_stored_names(name_versions(benchmark, results.places, scratch), baselines)
    except BenchError as error:
        message = f"Each workflow's newest version stands for its present one. {error}"
        log.warning("present_version_unknown", message=message)
        return benchmark
