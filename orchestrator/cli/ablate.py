"""`bench ablate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import (
    COUNT,
    FILE,
    allow_broken_option,
    engine_options,
    jobs_option,
    json_option,
    max_cost_option,
    model_script_option,
    patience_option,
    results_dir_option,
    retries_option,
    tag_option,
    task_option,
    typed_by_user,
)
from orchestrator.cli.output import RUNS_FAILED, print_json, print_line, say

if TYPE_CHECKING:
    from orchestrator.analysis.ablation import AblationResult

__all__ = ["ablate"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", required=True, help="The workflow to take apart.")
@click.option(
    "--part",
    "parts",
    multiple=True,
    help="Test only the parts that match, or with NAME=A,B test some as one. Repeatable.",
)
@task_option
@tag_option
@click.option(
    "--runs",
    type=COUNT,
    help="The least runs of each task with each part, and as many without it.  [default: 5]",
)
@click.option(
    "--confirm-runs",
    type=click.IntRange(0, 10_000),
    metavar="N",
    help="The confirmation's cap for each side and task. 0 skips it.  [default: as for --question]",
)
@click.option("--dry-run", is_flag=True, help="Show the parts, their tokens and the cost. Free.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, resolve_path=True),
    metavar="PATCH",
    help="Where to write the patch. Default: lean.patch beside the runs.",
)
@jobs_option
@max_cost_option
@click.option("--resume", is_flag=True, help="Finish the workflow's newest unfinished ablation.")
@retries_option
@patience_option
@allow_broken_option
@engine_options
@model_script_option
@results_dir_option
@json_option
def ablate(
    file: Path,
    workflow: str,
    dry_run: bool,
    resume: bool,
    patience: int,
    engine: str | None,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Find out which parts of a workflow earn their tokens, and get a patch without the others.

    \b
    Examples:
      bench ablate bench.yaml --workflow mine --dry-run
      bench ablate bench.yaml --workflow mine --max-cost 50 --output lean.patch
      bench ablate bench.yaml --workflow mine --part CLAUDE.md --part 'skills=skill:*'
    """
    from orchestrator.app.ablate import ablate, preview
    from orchestrator.cli.batch_view import show_progress

    given = typed_by_user(options) | ({"engine": engine} if engine else {})
    if dry_run and resume:
        raise click.UsageError("--dry-run runs nothing, so it takes no --resume.")
    if dry_run:
        scripted = model_script is not None
        plan = preview(file, workflow, given, results_dir=results_dir, scripted=scripted)
        _print(plan, as_json=as_json, dry_run=True)
        return
    finished = ablate(
        file,
        workflow,
        given,
        results_dir=results_dir,
        watch=show_progress,
        on_plan=_say_plan,
        resume=resume,
        model_script=model_script,
        patience_seconds=patience,
    )
    say(f"Results are in {finished.folder}\n")
    _print(finished.result, as_json=as_json, dry_run=False)
    if batch := finished.cut_short:
        lean = finished.result.lean
        no_patch = "" if lean and lean.patches else ", so there is no patch yet"
        problem = (
            f"{batch.missing} run(s) could not be made or scored{no_patch}."
            " --resume goes on, and pays for no finished run again."
        )
        if lean and not lean.patches:
            problem += " With --confirm-runs 0, it writes the patch unconfirmed."
        say(f"{batch.stopped}\n{problem}" if batch.stopped else problem, "error")
        raise SystemExit(RUNS_FAILED)


def _say_plan(result: AblationResult) -> None:
    from orchestrator.report.ablation import plan_lines

    held = [f"{p.name} is held fixed: {p.held_fixed}" for p in result.parts if p.held_fixed]
    say("\n".join([*held, *plan_lines(result)]))


def _print(result: AblationResult, *, as_json: bool, dry_run: bool) -> None:
    from orchestrator.analysis.notes import SCRIPTED_NOTICE
    from orchestrator.report.ablation import conclusions, parts_table, patch_lines, plan_lines
    from orchestrator.report.tables import print_lines, print_table

    if as_json:
        print_json(result.model_dump())
        return
    table = parts_table(result)
    print_table(table.heads, table.rows)
    print_lines([*table.notes, *([SCRIPTED_NOTICE] if result.scripted else []), ""])
    for line in plan_lines(result) if dry_run else [*conclusions(result), *patch_lines(result)]:
        print_line(line)
