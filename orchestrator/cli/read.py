"""`bench list` and `bench compare`: reading stored baselines."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import FILE, json_option, print_json, results_dir_option
from orchestrator.errors import StorageError

if TYPE_CHECKING:
    from orchestrator.report.comparison import Comparison

__all__ = ["compare", "list_baselines"]

_scripted_option = click.option("--scripted", is_flag=True, help="Read the scripted model's runs.")


@click.command("list")
@click.argument("file", type=FILE)
@results_dir_option
@_scripted_option
@json_option
def list_baselines(file: Path, results_dir: Path, scripted: bool, as_json: bool) -> None:
    """List a benchmark's baselines."""
    from orchestrator.report.tables import print_list

    comparison = _read(file, results_dir, scripted, None)
    if as_json:
        print_json(comparison.model_dump(include={"benchmark", "scripted", "baselines"}))
    elif comparison.baselines:
        print_list(comparison)
    else:
        click.echo(_nothing_stored(comparison, results_dir))


@click.command()
@click.argument("file", type=FILE)
@click.option("--against", metavar="KEY", help="The reference. Default: direct, else the oldest.")
@results_dir_option
@_scripted_option
@json_option
def compare(
    file: Path, against: str | None, results_dir: Path, scripted: bool, as_json: bool
) -> None:
    """Compare a benchmark's baselines, and give a verdict on each."""
    from orchestrator.report.tables import print_comparison

    comparison = _read(file, results_dir, scripted, against)
    if not comparison.baselines:
        raise StorageError(_nothing_stored(comparison, results_dir))
    if as_json:
        print_json(comparison.model_dump())
    else:
        print_comparison(comparison)


def _read(file: Path, results_dir: Path, scripted: bool, against: str | None) -> Comparison:
    from orchestrator.config.load import load_benchmark
    from orchestrator.report import comparison
    from orchestrator.report.console import say
    from orchestrator.store.results import Results

    benchmark = load_benchmark(file, inputs=False)
    results = Results(results_dir, benchmark.name, scripted=scripted)
    rehearsals = Results(results_dir, benchmark.name, scripted=True)
    if not results.keys() and rehearsals.keys():
        say("There are no runs of a real model, so these are the scripted ones.")
        results = rehearsals
    return comparison.compare(benchmark, results.read_all(), against, scripted=results.scripted)


def _nothing_stored(comparison: Comparison, results_dir: Path) -> str:
    return f"No baselines in {results_dir / comparison.benchmark}. `bench run` makes them."
