"""The options and argument types that several commands share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from orchestrator.errors import ConfigError

__all__ = [
    "FILE",
    "FOLDER",
    "OUTPUT",
    "against_option",
    "base_option",
    "engine_options",
    "json_option",
    "model_script_option",
    "only_option",
    "require_finite",
    "results_dir_option",
    "scripted_option",
    "tag_option",
    "task_option",
]

FILE = click.Path(path_type=Path)  # Some formats are folders.
FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
task_option = click.option("--task", "tasks", multiple=True, help="Only this task. Repeatable.")
tag_option = click.option("--tag", "tags", multiple=True, help="Only tasks so tagged. Repeatable.")
against_option = click.option(
    "--against", metavar="KEY", help="The reference. Default: direct, else the oldest."
)
base_option = click.option(
    "--base", metavar="REF", help="Compare each changed workflow with itself at this git ref."
)
only_option = click.option(
    "--only", metavar="KEY", multiple=True, help="Compare only this baseline. Repeatable."
)
results_dir_option = click.option(
    "--results-dir", type=FOLDER, default="results", show_default=True, help="Where results lie."
)
scripted_option = click.option("--scripted", is_flag=True, help="Use the scripted model's runs.")
model_script_option = click.option(
    "--model-script", type=FILE, help="Play this script instead of calling a model."
)


def engine_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --isolated, --local and --engine. The command gets one `engine`: a name, or None."""
    names = click.Choice(["docker", "kubernetes", "local"])

    @click.option("--isolated", is_flag=True, help="One container per run. The default.")
    @click.option("--local", is_flag=True, help="A temporary folder per run. Confines nothing.")
    @click.option("--engine", type=names, help="Where runs happen.  [default: docker]")
    @functools.wraps(command)
    def with_engine(engine: str | None, isolated: bool, local: bool, **options: Any) -> None:
        if engine is None and (local or isolated):
            engine = "local" if local else "docker"
        if (local and engine != "local") or (isolated and engine == "local"):
            raise ConfigError("Choose --isolated or --local, not both.")
        command(engine=engine, **options)

    return with_engine


def require_finite(
    context: click.Context, option: click.Parameter, value: float | None
) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number.")
    return value
