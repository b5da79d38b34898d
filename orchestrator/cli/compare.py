"""`bench list` and `bench compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.options import (
    FILE,
    against_option,
    base_option,
    json_option,
    only_option,
    results_dir_option,
    scripted_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    print_json,
)
from orchestrator.cli.stored import read_stored

if TYPE_CHECKING:
    from orchestrator.analysis.models import Method

__all__ = ["compare", "list_baselines"]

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
    from orchestrator.app.compare import list_baselines
    from orchestrator.report.tables import print_list

    stored = read_stored(file, results_dir, scripted)
    summary = list_baselines(stored, method)
    if as_json:
        print_json(summary.model_dump(include={"benchmark", "scripted", "baselines"}))
    elif stored.baselines:
        print_list(summary)
    else:
        click.echo(stored.no_baselines_message())


@click.command()
@click.argument("file", type=FILE)
@against_option
@only_option
@base_option
@click.option("--details", is_flag=True, help="Add what failed, rubrics and more differences.")
@task_option
@tag_option
@_method_option
@results_dir_option
@scripted_option
@json_option
def compare(
    file: Path,
    against: str | None,
    only: tuple[str, ...],
    base: str | None,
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
    from orchestrator.analysis.failures import find_failures
    from orchestrator.app.compare import compare
    from orchestrator.app.report import report
    from orchestrator.report.failures import print_failures
    from orchestrator.report.tables import print_comparison

    stored = read_stored(file, results_dir, scripted, base)
    comparison = compare(
        stored,
        against,
        only=only,
        tasks=tasks,
        tags=tags,
        method=method,
        details=details or as_json,
    )
    failures = find_failures(report(stored, against, tasks, tags, only)) if details else []
    if as_json:
        more = {"failures": [each.model_dump() for each in failures]} if details else {}
        print_json(comparison.model_dump() | more)
    elif comparison.baselines:
        print_comparison(comparison, details=details)
        print_failures(failures)
