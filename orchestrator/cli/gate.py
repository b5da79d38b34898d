"""`bench gate`."""

from __future__ import annotations

from pathlib import Path

import click

from orchestrator.cli.options import (
    FILE,
    POSITIVE,
    FiniteRange,
    base_option,
    json_option,
    results_dir_option,
    scripted_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    REGRESSION,
    print_json,
)
from orchestrator.cli.stored import read_stored

__all__ = ["gate"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--candidate", metavar="KEY", help="Default: the workflow that has a new version.")
@click.option("--against", metavar="KEY", help="Default: the candidate's previous version.")
@base_option
@click.option(
    "--tolerance",
    type=FiniteRange(0, 100),
    metavar="POINTS",
    help="The drop to allow. Default: the file's min_difference.",
)
@click.option(
    "--max-cost-ratio",
    type=POSITIVE,
    metavar="R",
    help="Also fail if it costs more than R times the reference.",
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
    base: str | None,
    tolerance: float | None,
    max_cost_ratio: float | None,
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

    Example: bench gate bench.yaml --base main --markdown gate.md
    """
    from orchestrator.app.gate import gate, write_summaries
    from orchestrator.report.gates import print_gates

    stored = read_stored(file, results_dir, scripted, base)
    result = gate(
        stored,
        candidate,
        against,
        tolerance=tolerance,
        strict=strict,
        max_cost_ratio=max_cost_ratio,
        tasks=tasks,
        tags=tags,
    )
    if as_json:
        print_json(result.as_dict())
    else:
        print_gates(result)
    write_summaries(result, markdown=markdown, junit=junit)
    if result.failed:
        raise SystemExit(REGRESSION)
