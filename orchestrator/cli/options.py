"""The options and argument types that several commands share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from orchestrator.errors import ConfigError

__all__ = [
    "COUNT",
    "FILE",
    "FOLDER",
    "OUTPUT",
    "POSITIVE",
    "FiniteRange",
    "against_option",
    "allow_broken_option",
    "base_option",
    "engine_options",
    "jobs_option",
    "json_option",
    "max_cost_option",
    "model_script_option",
    "only_option",
    "patience_option",
    "results_dir_option",
    "retries_option",
    "scripted_option",
    "tag_option",
    "task_option",
    "typed_by_user",
]


class FiniteRange(click.FloatRange):
    """A range of numbers that refuses `nan` and `inf`, either of which would lift a limit."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


COUNT = click.IntRange(1, 10_000)
FILE = click.Path(path_type=Path)  # Some formats are folders.
FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
POSITIVE = FiniteRange(min=0, min_open=True)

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
jobs_option = click.option("--jobs", type=COUNT, default=1, show_default=True, help="Runs at once.")
max_cost_option = click.option(
    "--max-cost",
    type=POSITIVE,
    metavar="USD",
    help="Cap the whole batch, judge included.",
)
retries_option = click.option(
    "--retries",
    type=click.IntRange(0, 10),
    default=2,
    show_default=True,
    help="More tries at a run that fails through no fault of its own.",
)
patience_option = click.option(
    "--patience",
    type=click.IntRange(0, 86_000),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a rate limit to pass.",
)
allow_broken_option = click.option(
    "--allow-broken", is_flag=True, help="Go on if parts of a workflow do not load or start."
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


def typed_by_user(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the options that have their defaults, which must not change a resumed batch."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in options.items() if source(k) is ParameterSource.COMMANDLINE}
