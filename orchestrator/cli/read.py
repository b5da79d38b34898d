"""`bench list` and `bench compare`: reading stored baselines."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import (
    FILE,
    json_option,
    print_json,
    results_dir_option,
    scripted_option,
)
from orchestrator.errors import StorageError

if TYPE_CHECKING:
    from orchestrator.analysis.figures import Method
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.store.baseline import Baseline
    from orchestrator.store.results import Results

__all__ = [
    "compare",
    "list_baselines",
    "nothing_stored",
    "open_stored",
    "tag_option",
    "task_option",
]

task_option = click.option("--task", "tasks", multiple=True, help="Only this task. Repeatable.")
tag_option = click.option("--tag", "tags", multiple=True, help="Only tasks so tagged. Repeatable.")
_method_option = click.option(
    "--method",
    type=click.Choice(["t", "bootstrap"]),
    default="t",
    show_default=True,
    help="For the means' intervals. The bootstrap's are too narrow with few runs.",
)


@click.command("list")
@click.argument("file", type=FILE)
@_method_option
@results_dir_option
@scripted_option
@json_option
def list_baselines(
    file: Path, method: Method, results_dir: Path, scripted: bool, as_json: bool
) -> None:
    """List a benchmark's baselines.

    Example: bench list bench.yaml
    """
    from orchestrator.analysis import comparison
    from orchestrator.report.tables import print_list

    benchmark, results, baselines = open_stored(file, results_dir, scripted)
    found = comparison.compare(benchmark, baselines, None, scripted=results.scripted, method=method)
    if as_json:
        print_json(found.model_dump(include={"benchmark", "scripted", "baselines"}))
    elif baselines:
        print_list(found)
    else:
        click.echo(nothing_stored(results))


@click.command()
@click.argument("file", type=FILE)
@click.option("--against", metavar="KEY", help="The reference. Default: direct, else the oldest.")
@click.option("--details", is_flag=True, help="Add rubrics, and differences in criteria and cost.")
@task_option
@tag_option
@_method_option
@results_dir_option
@scripted_option
@json_option
def compare(
    file: Path,
    against: str | None,
    details: bool,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    method: Method,
    results_dir: Path,
    scripted: bool,
    as_json: bool,
) -> None:
    """Compare a benchmark's baselines, and give a verdict on each.

    Example: bench compare bench.yaml --against direct-v1.0.0
    """
    from orchestrator.analysis import comparison

    benchmark, results, baselines = open_stored(file, results_dir, scripted)
    if not baselines:
        raise StorageError(nothing_stored(results))
    found = comparison.compare(
        benchmark,
        baselines,
        against,
        scripted=results.scripted,
        tasks=tasks,
        tags=tags,
        method=method,
        details=details or as_json,
    )
    if as_json:
        print_json(found.model_dump())
    else:
        from orchestrator.report.tables import print_comparison

        print_comparison(found, details=details)


def open_stored(
    file: Path, results_dir: Path, scripted: bool
) -> tuple[Benchmark, Results, dict[str, Baseline]]:
    """Return a benchmark and its baselines: the scripted ones if asked for, or if all there is."""
    from orchestrator.config.load import load_benchmark
    from orchestrator.report.console import say
    from orchestrator.store.results import Results

    benchmark = load_benchmark(file, inputs=False)
    results = Results(results_dir, benchmark.name, scripted=scripted)
    baselines = _read_and_keep(results)
    if not baselines and not scripted:
        rehearsals = results.scripted_twin()
        if baselines := _read_and_keep(rehearsals):
            say("There are no runs of a real model, so these are the scripted ones.")
            results = rehearsals
    return benchmark, results, baselines


def nothing_stored(results: Results) -> str:
    from orchestrator.store.batches import unfinished_batches

    begun = unfinished_batches(results) or unfinished_batches(results.scripted_twin())
    advice = (
        "A batch is unfinished: see `bench run --resume`." if begun else "`bench run` makes them."
    )
    return f"No baselines in {results.folder}. {advice}"


def _read_and_keep(results: Results) -> dict[str, Baseline]:
    """Keep the garbage collector off the stored runs, which live as long as the command."""
    gc.disable()
    try:
        baselines = results.read_all()
        cycle: list[object] = [baselines]
        cycle.append(cycle)  # Frozen, it also spares the exit freeing them one by one.
        return baselines
    finally:
        gc.freeze()
        gc.enable()
