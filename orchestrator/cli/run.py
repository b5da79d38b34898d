"""`bench run` and `bench demo`."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import FILE, FOLDER, json_option, load, print_json, results_dir_option
from orchestrator.errors import EngineError

if TYPE_CHECKING:
    from orchestrator.batch.batch import Batch
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.engines.base import Engine
    from orchestrator.gateway.upstream import Upstream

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
@click.option("--isolated", is_flag=True, help="One Docker container per run. The default.")
@click.option("--local", is_flag=True, help="A temporary folder per run. Confines nothing.")
@click.option("--model-script", type=FILE, help="Play this script instead of calling a model.")
@results_dir_option
@json_option
def run(
    file: Path,
    workflows: tuple[str, ...],
    tasks: tuple[str, ...],
    runs: int,
    version: str | None,
    jobs: int,
    isolated: bool,
    local: bool,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
) -> None:
    """Run a benchmark's workflows, score the runs and add them to their baselines."""
    from orchestrator.batch.batch import Batch
    from orchestrator.store.results import Results

    if isolated and local:
        raise click.UsageError("Choose --isolated or --local, not both.")
    benchmark = load(file)
    chosen = benchmark.narrow(workflows, tasks, version)
    upstream = _upstream(model_script)
    try:
        engine = _engine(benchmark, local=local)
    except EngineError as error:
        raise EngineError(f"{error}\n--local needs no engine, but confines nothing.") from error
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    _run(benchmark, Batch(chosen, engine, upstream, results, runs, jobs), as_json=as_json)


@click.command()
@click.option("--runs", type=_COUNT, default=4, show_default=True, help="Runs of each workflow.")
@click.option("--results-dir", type=FOLDER, help="Default: a new temporary folder.")
def demo(runs: int, results_dir: Path | None) -> None:
    """Compare three workflows with a scripted model: no key and no cost."""
    from orchestrator import folders
    from orchestrator.batch.batch import Batch
    from orchestrator.report.console import say
    from orchestrator.store.results import Results

    folder = folders.bundled("benchmarks") / "demo"
    benchmark = load(folder / "benchmark.yaml")
    try:
        engine = _engine(benchmark, local=False)
    except EngineError as error:
        say(f"{error}\nThe demo runs locally instead.", "warning")
        engine = _engine(benchmark, local=True)
    results_dir = results_dir or Path(tempfile.mkdtemp(prefix="bench-demo-"))
    results = Results(results_dir, benchmark.name, scripted=True)
    batch = Batch(benchmark, engine, _upstream(folder / "script.yaml"), results, runs, jobs=2)
    _run(benchmark, batch, as_json=False)


def _upstream(script: Path | None) -> Upstream:
    from orchestrator.gateway.script import load_script
    from orchestrator.gateway.scripted import ScriptedModel
    from orchestrator.gateway.upstream import ModelService

    return ScriptedModel(load_script(script)) if script else ModelService(os.environ)


def _engine(benchmark: Benchmark, *, local: bool) -> Engine:
    from orchestrator.engines.docker import DockerEngine
    from orchestrator.engines.local import LocalEngine
    from orchestrator.report.console import say

    if not local:
        return DockerEngine(benchmark.sandbox)
    say(
        "Nothing confines a local run. The Worker can reach your files, processes and network,"
        " the hidden tests included. Of `sandbox`, only `env` applies.",
        "warning",
    )
    return LocalEngine(benchmark.sandbox)


def _run(benchmark: Benchmark, batch: Batch, *, as_json: bool) -> None:
    from orchestrator.report.console import say
    from orchestrator.report.progress import Progress

    results = batch.results
    place = "in Docker containers" if batch.engine.kind == "isolated" else "in local folders"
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
