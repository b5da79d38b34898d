"""`bench rescore`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import (
    FILE,
    engine_options,
    json_option,
    model_script_option,
    results_dir_option,
    scripted_option,
    tag_option,
    task_option,
)
from orchestrator.cli.output import (
    RUNS_FAILED,
    print_json,
    say,
)
from orchestrator.units import points

if TYPE_CHECKING:
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.scoring.rescore import Rescoring, Selection

__all__ = ["rescore"]


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--workflow", "workflows", multiple=True, help="Only this workflow or KEY. Repeatable."
)
@task_option
@tag_option
@click.option("--force", is_flag=True, help="Also runs that are up to date. Reuses no answer.")
@click.option("--dry-run", is_flag=True, help="Say what would be scored, and stop.")
@click.option(
    "--jobs", type=click.IntRange(min=1), default=2, show_default=True, help="Runs at once."
)
@engine_options
@model_script_option
@scripted_option
@results_dir_option
@json_option
def rescore(file: Path, as_json: bool, **options: Any) -> None:
    """Score stored runs with the file's present criteria and judge. No Worker runs.

    Runs that are up to date are skipped, and earlier scorings are kept.

    Example: bench rescore benchmark.yaml --workflow direct --dry-run
    """
    from orchestrator.app.rescore import rescore

    selection = rescore(file, on_selected=_print_selection, on_scored=_print_score, **options)
    failed = sum(rescoring.problem is not None for rescoring in selection.due)
    if as_json:
        runs = [_as_json(rescoring) for rescoring in selection.due]
        print_json({"runs": runs, "up_to_date": selection.current, "refused": selection.refused})
    elif not options["dry_run"]:
        click.echo(f"{len(selection.due) - failed} run(s) were scored again.")
    if unscored := failed + sum(map(len, selection.refused.values())):
        say(f"{unscored} run(s) could not be scored. They keep any score that they had.", "error")
        raise SystemExit(RUNS_FAILED)


def _print_selection(selection: Selection, benchmark: Benchmark) -> None:
    say(f"{len(selection.due)} run(s) to score, {selection.current} up to date.")
    if selection.current and not selection.due:
        say("After a change to `sandbox`, --force scores them again.")
    for (key, why), count in Counter(
        (rescoring.key, rescoring.why) for rescoring in selection.due
    ).items():
        say(f"  {key}: {count} ({why})")
    if judged := sum(rescoring.plan.needs_model for rescoring in selection.due):
        say(f"The judge, {benchmark.judge.model}, is asked about up to {judged} of them.")
    for reason, ids in selection.refused.items():
        say(f"{len(ids)} run(s), such as {ids[0]}, are refused: {reason}.", "warning")


def _print_score(rescoring: Rescoring) -> None:
    change = f"{points(rescoring.run.score)} -> {points(rescoring.score)}"
    say(f"{rescoring.run.run_id} on {rescoring.run.task}: {rescoring.problem or change}")


def _as_json(rescoring: Rescoring) -> dict[str, object]:
    return {
        "run_id": rescoring.run.run_id,
        "key": rescoring.key,
        "task": rescoring.run.task,
        "why": rescoring.why,
        "previous_score": rescoring.run.score,
        "score": rescoring.score,
        "error": rescoring.problem,
    }
