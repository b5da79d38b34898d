"""Opening a benchmark's stored results, for the use cases that only read or prune them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from structlog import get_logger

from orchestrator.config.benchmark import Benchmark
from orchestrator.config.load import load_benchmark
from orchestrator.errors import StorageError
from orchestrator.store.baseline import Baseline
from orchestrator.store.batches import unfinished_batches
from orchestrator.store.results import Results

__all__ = ["StoredResults", "open_stored"]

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
        if folder != Path("results").resolve():
            command += ["--results-dir", os.path.relpath(folder)]
        return [*command, "--model-script", "SCRIPT"] if self.results.scripted else command

    def require_baselines(self) -> None:
        if not self.baselines:
            raise StorageError(self.no_baselines_message())

    def no_baselines_message(self) -> str:
        problem = f"No baselines in {self.results.folder}."
        if unfinished_batches(self.results) or unfinished_batches(self.results.scripted_twin()):
            return f"{problem} A batch is unfinished: see `bench run --resume`."
        return f"{problem} `bench run` makes them."


def open_stored(
    file: Path, results_dir: Path, *, scripted: bool, fall_back_to_scripted: bool = False
) -> StoredResults:
    """Read a benchmark's baselines. The tests and plugins that the file names need not exist.

    Args:
        scripted: Read the scripted model's runs.
        fall_back_to_scripted: Read those too if there are no others.
    """
    benchmark = load_benchmark(file, inputs=False)
    results = Results(results_dir, benchmark.name, scripted=scripted)
    baselines = results.read_all()
    if fall_back_to_scripted and not baselines and not scripted:
        scripted_results = results.scripted_twin()
        if baselines := scripted_results.read_all():
            results = scripted_results
            log.info(
                "reading_scripted_runs",
                message="There are no runs of a real model, so these are the scripted ones.",
            )
    return StoredResults(benchmark, results, baselines, file)
