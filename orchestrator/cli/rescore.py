"""`bench rescore`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.common import (
    FILE,
    RUNS_FAILED,
    engine_options,
    json_option,
    load,
    model_script_option,
    open_engines,
    print_json,
    results_dir_option,
    scripted_option,
)
from orchestrator.errors import ConfigError

if TYPE_CHECKING:
    from orchestrator.engines.choice import Engines
    from orchestrator.gateway.gateway import Gateway
    from orchestrator.scoring.rescore import Redo, Selection
    from orchestrator.store.baseline import Baseline
    from orchestrator.store.results import Results

__all__ = ["rescore"]


@click.command()
@click.argument("file", type=FILE)
@click.option("--workflow", "names", multiple=True, help="Only this workflow or KEY. Repeatable.")
@click.option("--task", "tasks", multiple=True, help="Only this one. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Only the tasks with this tag. Repeatable.")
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
def rescore(
    file: Path,
    names: tuple[str, ...],
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    force: bool,
    dry_run: bool,
    jobs: int,
    engine: str | None,
    isolated: bool,
    local: bool,
    model_script: Path | None,
    scripted: bool,
    results_dir: Path,
    as_json: bool,
) -> None:
    """Score stored runs with the file's present criteria and judge. No Worker runs.

    Runs that are up to date are skipped, and earlier scorings are kept.

    Example: bench rescore benchmark.yaml --workflow direct --dry-run
    """
    from orchestrator import folders
    from orchestrator.interrupts import run_interruptibly
    from orchestrator.report.console import say
    from orchestrator.scoring.model import open_judges_gateway
    from orchestrator.scoring.plan import plan_all_scoring
    from orchestrator.scoring.rescore import select_runs
    from orchestrator.store.results import Results

    benchmark = load(file)
    chosen = benchmark.narrow(tasks=tasks, tags=tags) if tasks or tags else benchmark
    results = Results(results_dir, benchmark.name, scripted=scripted or model_script is not None)
    baselines = _choose(results, names)
    known = {task.id for task in benchmark.tasks}
    if strays := sum(run.task not in known for each in baselines.values() for run in each.runs):
        say(f"{strays} run(s) are of tasks that the file does not have. They stay as they are.")
    with folders.scratch("inputs") as scratch:
        plans = plan_all_scoring(chosen, results, scratch)
        gateway = open_judges_gateway(benchmark.prices, model_script, [])
        on_host = local or engine == "local"
        selection = select_runs(results, baselines, plans, gateway, local=on_host, force=force)
        _announce(selection, benchmark.judge.model)
        due = selection.due
        if due and not dry_run:
            gateway = open_judges_gateway(benchmark.prices, model_script, [r.plan for r in due])
            engines = open_engines(benchmark, engine, isolated=isolated, local=local)
            for redo in due:
                redo.plan.engine(engines)
            run_interruptibly(_score(due, results, engines, gateway, jobs))
    failed = sum(redo.problem is not None for redo in due)
    if as_json:
        runs = [
            {"run_id": r.run.run_id, "key": r.key, "task": r.run.task, "why": r.why}
            | {"previous_score": r.run.score, "score": r.score, "error": r.problem}
            for r in due
        ]
        print_json({"runs": runs, "up_to_date": selection.current, "refused": selection.refused})
    elif not dry_run:
        click.echo(f"{len(due) - failed} run(s) were scored again.")
    if failed := failed + sum(map(len, selection.refused.values())):
        say(f"{failed} run(s) could not be scored. They keep any score that they had.", "error")
        raise SystemExit(RUNS_FAILED)


def _choose(results: Results, names: tuple[str, ...]) -> dict[str, Baseline]:
    from orchestrator.config.document import nearest

    baselines = results.read_all()
    if not baselines:
        hint = " For the scripted model's, add --scripted." if not results.scripted else ""
        raise ConfigError(f"There are no runs in {results.folder}.{hint}")
    valid = [*baselines, *(each.workflow_name for each in baselines.values())]
    for name in set(names) - set(valid):
        raise ConfigError(f"--workflow: there are no runs of `{name}`. {nearest(name, valid)}")
    return {k: b for k, b in baselines.items() if not names or {k, b.workflow_name} & set(names)}


def _announce(selection: Selection, judge: str) -> None:
    from orchestrator.report.console import say

    say(f"{len(selection.due)} run(s) to score, {selection.current} up to date.")
    if selection.current and not selection.due:
        say("After a change to `sandbox`, --force scores them again.")
    for (key, why), count in Counter((redo.key, redo.why) for redo in selection.due).items():
        say(f"  {key}: {count} ({why})")
    if judged := sum(redo.plan.needs_model for redo in selection.due):
        say(f"The judge, {judge}, is asked about up to {judged} of them.")
    for reason, ids in selection.refused.items():
        say(f"{len(ids)} run(s), such as {ids[0]}, are refused: {reason}.", "warning")


async def _score(
    due: list[Redo], results: Results, engines: Engines, gateway: Gateway, jobs: int
) -> None:
    from orchestrator.report.console import say
    from orchestrator.scoring.pool import each_of
    from orchestrator.scoring.preflight import preflight
    from orchestrator.units import points

    async def make(redo: Redo) -> None:
        await redo.make(results, redo.plan.engine(engines), gateway)
        change = f"{points(redo.run.score)} -> {points(redo.score)}"
        say(f"{redo.run.run_id} on {redo.run.task}: {redo.problem or change}")

    try:
        for plan in {redo.run.task: redo.plan for redo in due}.values():
            await preflight([plan], plan.engine(engines))
        await each_of(due, jobs, make)
    finally:
        await gateway.close()
