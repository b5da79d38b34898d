"""What several commands share."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from orchestrator.errors import EngineError

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.engines.choice import Engines

__all__ = [
    "FILE",
    "FOLDER",
    "RUNS_FAILED",
    "engine_options",
    "json_option",
    "load",
    "model_script_option",
    "open_engines",
    "print_json",
    "results_dir_option",
    "scripted_option",
]

_Command = TypeVar("_Command", bound=Callable[..., None])

RUNS_FAILED = 3
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
results_dir_option = click.option(
    "--results-dir", type=FOLDER, default="results", show_default=True, help="Where results lie."
)
scripted_option = click.option("--scripted", is_flag=True, help="Use the scripted model's runs.")
model_script_option = click.option(
    "--model-script", type=FILE, help="Play this script instead of calling a model."
)


def engine_options(command: _Command) -> _Command:
    """Add the options that `open_engines` takes."""
    names = click.Choice(["docker", "kubernetes", "local"])
    for option in (
        click.option("--engine", type=names, help="Where runs happen.  [default: docker]"),
        click.option("--local", is_flag=True, help="A temporary folder per run. Confines nothing."),
        click.option("--isolated", is_flag=True, help="One container per run. The default."),
    ):
        command = option(command)
    return command


def open_engines(
    benchmark: Benchmark, engine: str | None = None, *, isolated: bool = False, local: bool = False
) -> Engines:
    """Return the engines that the options ask for, once one has answered."""
    from orchestrator.engines.choice import Engines, engine_name
    from orchestrator.report.console import say

    name = engine_name(engine, isolated=isolated, local=local)
    if name == "local":
        say(
            "Nothing confines a local run. The Worker can reach your files, processes and network,"
            " the hidden tests included. Of `sandbox`, only `env` applies.",
            "warning",
        )
    engines = Engines.of(name, benchmark)
    try:
        engines.connect(benchmark.sandbox)
    except EngineError as error:
        raise EngineError(f"{error}\n--local needs no engine, but confines nothing.") from error
    return engines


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
