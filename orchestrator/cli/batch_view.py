"""What `bench run` and `bench demo` print during a batch and after it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.app.run import FinishedBatch
from orchestrator.batch.batch import Batch
from orchestrator.cli.output import RUNS_FAILED, print_runs
from orchestrator.report.console import say
from orchestrator.report.progress import Progress
from orchestrator.report.tables import print_batch_comparison

__all__ = ["print_outcome", "show_progress"]

_PLACES = {"docker": "Docker containers", "kubernetes": "Kubernetes pods", "local": "local folders"}


@contextmanager
def show_progress(batch: Batch, *, as_json: bool = False) -> Iterator[Progress]:
    """Show a batch's progress. As JSON, print the finished runs even if the batch is cut short."""
    options, workflows = batch.journal.order, batch.benchmark.workflows
    if options.plugins:
        names = [each.name for each in workflows if each.plugins and each.type == "multi_command"]
        say(f"--plugin is added to {', '.join(names) or 'every workflow that runs'}.")
    model = ", with a scripted model" if batch.results.scripted else ""
    title = f"{batch.benchmark.name}: {{runs}} run(s) in {_PLACES[options.engine]}{model}."
    ended_normally = False
    try:
        with Progress(title, batch.results) as progress:
            yield progress
        ended_normally = True
    finally:
        if as_json and (ended_normally or batch.runs):
            print_runs(batch.results, batch.runs)


def print_outcome(finished: FinishedBatch, *, with_comparison: bool = True) -> None:
    """Say where the results are, and exit with an error if any run is missing."""
    batch = finished.batch
    if not batch.benchmark.workflows:  # Nothing has changed since the ref of --base.
        return
    unstored = "" if batch.results.is_stored else ", and have joined no stored baseline"
    say(f"Results are in {batch.results.folder}{unstored}")
    if batch.pruned:
        say(f"--baseline-limit dropped {len(batch.pruned)} older run(s). The history keeps scores.")
    if batch.runs:
        lowest = min(batch.runs[::-1], key=lambda run: run.score or 0)
        say(f"To read the run with the lowest score: bench show {lowest.run_id}\n")
    if with_comparison and (comparison := finished.comparison()):
        print_batch_comparison(comparison)
    if batch.missing:
        say(f"The debug log is {finished.debug_log}")
        problem = (
            f"{batch.missing} of {len(batch.journal.slots)} run(s) could not be made or scored."
            " --resume finishes them, and pays for no finished run again."
        )
        say(f"{batch.stopped}\n{problem}" if batch.stopped else problem, "error")
        raise SystemExit(RUNS_FAILED)
