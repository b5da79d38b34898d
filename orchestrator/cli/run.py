"""`bench run` and `bench demo`."""

from __future__ import annotations

import math
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from orchestrator.cli.common import (
    FILE,
    FOLDER,
    RUNS_FAILED,
    engine_options,
    json_option,
    load,
    model_script_option,
    open_engines,
    print_json,
    results_dir_option,
)
from orchestrator.errors import EngineError

if TYPE_CHECKING:
    from orchestrator.batch.batch import Batch
    from orchestrator.config.benchmark import Benchmark
    from orchestrator.store.batches import Journal
    from orchestrator.store.results import Results

__all__ = ["demo", "run"]

_COUNT = click.IntRange(1, 10_000)
_MAY_CHANGE_ON_RESUME = ("jobs", "retries", "max_cost", "baseline_limit")
_PLACES = {"docker": "Docker containers", "kubernetes": "Kubernetes pods", "local": "local folders"}


def _finite(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number.")
    return value


@click.command()
@click.argument("file", type=FILE, required=False)
@click.option("--workflow", "workflows", multiple=True, help="Run only this one. Repeatable.")
@click.option("--task", "tasks", multiple=True, help="Run only this one. Repeatable.")
@click.option("--tag", "tags", multiple=True, help="Run the tasks with this tag. Repeatable.")
@click.option("--runs", type=_COUNT, help="Runs to add for each workflow and task.  [default: 5]")
@click.option("--version", help="Store under this version instead of the file's.")
@click.option(
    "--plugin", "plugins", multiple=True, metavar="PATH", help="Add a plugin. Repeatable."
)
@click.option("--jobs", type=_COUNT, default=1, show_default=True, help="Runs at once.")
@click.option(
    "--until-decided", is_flag=True, help="Stop at a verdict, with --runs as the cap (20)."
)
@click.option(
    "--max-cost",
    type=click.FloatRange(min=0, min_open=True),
    callback=_finite,
    metavar="USD",
    help="Cap the whole batch, judge included.",
)
@click.option("--resume", is_flag=True, help="Finish the newest unfinished batch.")
@click.option(
    "--retries",
    type=click.IntRange(0, 10),
    default=2,
    show_default=True,
    help="More tries at a run that fails through no fault of its own.",
)
@click.option(
    "--patience",
    type=click.IntRange(0, 86_000),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a rate limit to pass.",
)
@click.option("--baseline-limit", type=_COUNT, metavar="N", help="Afterwards, prune to N runs.")
@click.option("--prompt", help="Run this one task, once, in place of FILE.")
@click.option("--model", help="With --prompt: the Worker's model.")
@click.option("--criterion", "criteria", multiple=True, help="With --prompt: what to judge.")
@engine_options
@model_script_option
@results_dir_option
@json_option
def run(
    file: Path | None,
    resume: bool,
    patience: int,
    model_script: Path | None,
    results_dir: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a benchmark's workflows, score the runs and add them to their baselines.

    \b
    Examples:
      bench run bench.yaml --runs 3 --jobs 2 --max-cost 20
      bench run bench.yaml --until-decided --runs 20
      bench run bench.yaml --resume
      bench run --prompt "Write fizzbuzz.py" --criterion "Easy to read"
    """
    from orchestrator.batch.batch import Batch
    from orchestrator.gateway.gateway import open_gateway
    from orchestrator.report.console import say
    from orchestrator.store.results import Results

    benchmark = _benchmark(file, options)
    results = Results(results_dir, benchmark.name, scripted=model_script is not None)
    place = {name: options.pop(name) for name in ("engine", "isolated", "local")}
    journal = _journal(benchmark, results, options, resume=resume)
    if journal is None:
        say(f"There is no unfinished batch in {results.folder}, so nothing was run.")
        if as_json:
            print_json({"scripted": results.scripted, "runs": []})
        return
    gateway = open_gateway(benchmark.prices, model_script, patience)
    if resume and not any(place.values()):
        place["engine"] = journal.order.engine
    engines = open_engines(benchmark, **place)
    journal.order.engine = engines.name
    _run(benchmark, Batch(benchmark, journal, engines, gateway, results), as_json=as_json)


@click.command()
@click.option("--runs", type=_COUNT, default=4, show_default=True, help="Runs of each workflow.")
@click.option("--results-dir", type=FOLDER, help="Default: a new temporary folder.")
@engine_options
def demo(runs: int, results_dir: Path | None, **place: Any) -> None:
    """Compare three workflows with a scripted model: no key and no cost.

    Example: bench demo --results-dir demo-results
    """
    from orchestrator import folders
    from orchestrator.batch.batch import Batch
    from orchestrator.gateway.gateway import open_gateway
    from orchestrator.report.console import say
    from orchestrator.store.batches import BatchOptions, Journal
    from orchestrator.store.results import Results

    folder = folders.bundled("benchmarks") / "demo"
    benchmark = load(folder / "benchmark.yaml")
    try:
        engines = open_engines(benchmark, **place)
    except EngineError as error:
        if any(place.values()):
            raise
        say(f"{error}\nThe demo runs locally instead.", "warning")
        engines = open_engines(benchmark, local=True)
    results_dir = results_dir or Path(tempfile.mkdtemp(prefix="bench-demo-"))
    results = Results(results_dir, benchmark.name, scripted=True)
    journal = Journal(order=BatchOptions(runs=runs, jobs=2, engine=engines.name))
    gateway = open_gateway(benchmark.prices, folder / "script.yaml")
    _run(benchmark, Batch(benchmark, journal, engines, gateway, results), as_json=False)
    page = ["bench", "report", str(folder / "benchmark.yaml"), "--results-dir", str(results_dir)]
    say(f"\nFor a page with every run: {shlex.join(page)}")


def _benchmark(file: Path | None, options: dict[str, Any]) -> Benchmark:
    """Load the file or make the one-off task, and take the latter's options out of `options`."""
    from orchestrator.config.load import load_prompt
    from orchestrator.report.console import say

    prompt, model, criteria = (options.pop(name) for name in ("prompt", "model", "criteria"))
    if (file is None) == (prompt is None):
        raise click.UsageError("Give either a benchmark FILE or --prompt.")
    if file:
        if model or criteria:
            raise click.UsageError("--model and --criterion go with --prompt. Set them in FILE.")
        return load(file)
    benchmark = load_prompt(prompt, model, criteria)
    for warning in benchmark.warnings:
        say(warning, "warning")
    options["workflows"] = options["workflows"] or ("direct",)
    options["runs"] = options["runs"] or 1
    return benchmark


def _journal(
    benchmark: Benchmark, results: Results, options: dict[str, Any], *, resume: bool
) -> Journal | None:
    from orchestrator.config.plugins import is_remote
    from orchestrator.report.console import say
    from orchestrator.store.batches import BatchOptions, Journal, to_resume, unfinished

    plugins = [
        p if is_remote(p) else str(Path(p).expanduser().resolve()) for p in options["plugins"]
    ]
    runs = options["runs"] or benchmark.default_runs(until_decided=options["until_decided"])
    order = BatchOptions(**options | {"plugins": plugins, "runs": runs})
    if not resume:
        if unfinished(results):
            say("An earlier batch is unfinished. This is a new one; --resume finishes the newest.")
        return Journal(order=order)
    if not (waiting := to_resume(results)):
        return None
    journal, source = waiting[-1], click.get_current_context().get_parameter_source
    for name in (each for each in options if source(each) is ParameterSource.COMMANDLINE):
        if name in _MAY_CHANGE_ON_RESUME:
            setattr(journal.order, name, getattr(order, name))
        elif getattr(order, name) != (kept := getattr(journal.order, name)):
            say(f"The resumed batch keeps its own `{name}`: {kept}.", "warning")
    more = f" {len(waiting) - 1} older one(s) can be resumed after it." if waiting[1:] else ""
    say(f"Resuming the batch {journal.id}.{more}")
    return journal


def _run(benchmark: Benchmark, batch: Batch, *, as_json: bool) -> None:
    from orchestrator.report.console import say
    from orchestrator.report.progress import Progress

    results, order = batch.results, batch.journal.order
    if order.plugins:
        takers = [
            w.name for w in batch.benchmark.workflows if w.plugins and w.type == "multi_command"
        ]
        say(f"--plugin is added to {', '.join(takers) or 'every workflow that runs'}.")
    model = ", with a scripted model" if results.scripted else ""
    try:
        with Progress(
            f"{benchmark.name}: {{runs}} run(s) in {_PLACES[order.engine]}{model}."
        ) as progress:
            batch.run(progress)
    finally:
        if as_json and batch.runs:
            runs = [
                run.model_dump(mode="json") | {"dir": str(results.run_folder(run.run_id).path)}
                for run in batch.runs
            ]
            print_json({"scripted": results.scripted, "runs": runs})
    if as_json and not batch.runs:
        print_json({"scripted": results.scripted, "runs": []})
    say(f"Results are in {results.folder}")
    if batch.pruned:
        say(f"--baseline-limit dropped {len(batch.pruned)} older run(s). The history keeps scores.")
    if batch.runs:
        say(f"To read the last run: bench show {batch.runs[-1].run_id}\n")
    if not as_json and results.keys():
        from orchestrator.analysis.comparison import compare
        from orchestrator.report.tables import print_comparison

        stored = results.read_all()
        against = batch.against if batch.against in stored else None
        print_comparison(compare(benchmark, stored, against, scripted=results.scripted))
    if batch.missing:
        failed = (
            f"{batch.missing} of {len(batch.journal.slots)} run(s) could not be made or scored."
        )
        advice = "--resume finishes them, and pays for no finished run again."
        say("\n".join(filter(None, [batch.stopped, f"{failed} {advice}"])), "error")
        raise SystemExit(RUNS_FAILED)
