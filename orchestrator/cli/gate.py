"""`bench gate`."""

from __future__ import annotations

import math
from pathlib import Path

import click

from orchestrator.cli.common import (
    FILE,
    json_option,
    print_json,
    results_dir_option,
    scripted_option,
)
from orchestrator.cli.read import nothing_stored, open_stored, tag_option, task_option
from orchestrator.errors import StorageError

__all__ = ["gate"]

REGRESSION = 1


@click.command()
@click.argument("file", type=FILE)
@click.option("--candidate", metavar="KEY", help="Default: the workflow that has a new version.")
@click.option("--against", metavar="KEY", help="Default: the candidate's previous version.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 100),
    metavar="POINTS",
    help="The drop to allow. Default: the file's min_difference.",
)
@click.option("--fail-on-inconclusive", "strict", is_flag=True, help="Exit 1 unless it passes.")
@click.option("--markdown", type=FILE, help="Write a summary for a pull request to this file.")
@click.option("--junit", type=FILE, help="Write JUnit XML to this file.")
@task_option
@tag_option
@results_dir_option
@scripted_option
@json_option
def gate(
    file: Path,
    candidate: str | None,
    against: str | None,
    tolerance: float | None,
    strict: bool,
    markdown: Path | None,
    junit: Path | None,
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    results_dir: Path,
    scripted: bool,
    as_json: bool,
) -> None:
    """Exit 1 if a baseline has regressed beyond the tolerance.

    Example: bench gate bench.yaml --candidate spec-v1.1.0 --markdown gate.md
    """
    from orchestrator.analysis.gate import choose_pair, hold
    from orchestrator.analysis.matching import sides_of
    from orchestrator.report.gate_formats import as_junit, as_markdown, print_gate
    from orchestrator.store.results import reported

    if tolerance is not None and math.isnan(tolerance):
        raise click.BadParameter("give a number from 0 to 100.", param_hint="--tolerance")
    benchmark, results, baselines = open_stored(file, results_dir, scripted)
    if not baselines:
        raise StorageError(nothing_stored(results))
    pair = choose_pair(benchmark, sides_of(benchmark, baselines, tasks, tags), candidate, against)
    found = hold(benchmark, *pair, tolerance, strict=strict, scripted=results.scripted)
    if as_json:
        print_json(found.model_dump())
    else:
        print_gate(found)
    for path, render in ((markdown, as_markdown), (junit, as_junit)):
        if path:
            with reported(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(found), encoding="utf-8")
    if found.failed:
        raise SystemExit(REGRESSION)
