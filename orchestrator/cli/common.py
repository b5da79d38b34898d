"""What several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark

__all__ = ["FILE", "FOLDER", "json_option", "load", "print_json", "results_dir_option"]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
results_dir_option = click.option(
    "--results-dir", type=FOLDER, default="results", show_default=True, help="Where results lie."
)


def load(path: Path) -> Benchmark:
    """Load a benchmark, and show its warnings."""
    from orchestrator.config.load import load_benchmark
    from orchestrator.report.console import say

    benchmark = load_benchmark(path)
    for warning in benchmark.warnings:
        say(warning, "warning")
    return benchmark


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
