"""`bench run` and `bench demo`."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import (
    FILE,
    FOLDER,
    engine_options,
    json_option,
    load,
    model_script_option,
    open_engines,
    print_json,
    results_dir_option,
)
from orchestrator.errors import EngineError

if TYPE_CHECKING:
    from orchestrator.batch.batch import Batch
    from orchestrator.config.benchmark import Benchmark

__all__ = ["demo", "run"]

RUNS_FAILED = 3
_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", "workflows", multiple=True, help="Run only this one. Repeatable.")
@click.option("--task", "tasks", multiple=True, help="Run only this one. Repeatable.")
@click.option("--runs", type=_COUNT, default=5, show_default=True, help="Runs to add to each.")
@click.option("--version", help="Store under this version instead of the file's.")
@click.option("--jobs", type=_COUNT, default=1, show_default=True, help="Runs at once.")
@engine_options
@model_script_option
@results_dir_option
@json_option
def run(
    file: Path,
    workflows: tuple[str, ...],
    tasks: tuple[str, ...],
    runs: int,
    version: str | None,
    jobs: int,
    engine: str | None,
    isolated: bool,
    local: bool,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
) -> None:
    """Run a benchmark's workflows, score the runs and add them to their baselines."""
    from orchestrator.batch.batch import Batch
    from orchestrator.gateway.gateway import open_gateway
    from orchestrator.store.results import Results

    benchmark = load(file)
    chosen = benchmark.narrow(workflows, tasks, version)
    gateway = open_gateway(benchmark.prices, model_script)
    engines = open_engines(benchmark, engine, isolated=isolated, local=local)
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    _run(benchmark, Batch(chosen, engines, gateway, results, runs, jobs), as_json=as_json)


@click.command()
@click.option("--runs", type=_COUNT, default=4, show_default=True, help="Runs of each workflow.")
@click.option("--results-dir", type=FOLDER, help="Default: a new temporary folder.")
def demo(runs: int, results_dir: Path | None) -> None:
    """Compare three workflows with a scripted model: no key and no cost."""
    from orchestrator import folders
    from orchestrator.batch.batch import Batch
    from orchestrator.gateway.gateway import open_gateway
    from orchestrator.report.console import say
    from orchestrator.store.results import Results

    folder = folders.bundled("benchmarks") / "demo"
    benchmark = load(folder / "benchmark.yaml")
    try:
        engines = open_engines(benchmark)
    except EngineError as error:
        say(f"{error}\nThe demo runs locally instead.", "warning")
        engines = open_engines(benchmark, local=True)
    results_dir = results_dir or Path(tempfile.mkdtemp(prefix="bench-demo-"))
    results = Results(results_dir, benchmark.name, scripted=True)
    batch = Batch(
        benchmark,
        engines,
        open_gateway(benchmark.prices, folder / "script.yaml"),
        results,
        runs,
        jobs=2,
    )
    _run(benchmark, batch, as_json=False)


def _run(benchmark: Benchmark, batch: Batch, *, as_json: bool) -> None:
    from orchestrator.report.console import say
    from orchestrator.report.progress import Progress

    results = batch.results
    place = "in Docker containers" if batch.engines.name != "local" else "in local folders"
    model = ", with a scripted model" if results.scripted else ""
    say(f"{benchmark.name}: {batch.size} run(s) {place}{model}.")
    progress = Progress(batch.size)
    try:
        with progress:
            batch.run(progress)
    finally:
        if as_json and progress.runs:
            runs = [
                run.model_dump(mode="json") | {"dir": str(results.run_folder(run.run_id).path)}
                for run in progress.runs
            ]
            print_json({"scripted": results.scripted, "runs": runs})
    say(f"Results are in {results.folder}\n")
    if not as_json:
        from orchestrator.report.comparison import compare
        from orchestrator.report.tables import print_comparison

        print_comparison(compare(benchmark, results.read_all(), None, scripted=results.scripted))
    if failed := batch.size - sum(run.status == "completed" for run in progress.runs):
        say(f"{failed} of {batch.size} run(s) could not be made or scored.", "error")
        raise SystemExit(RUNS_FAILED)
