"""Renders what the trials of the workflows found, for `bench check --verify`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from orchestrator.config.benchmark import Benchmark
from orchestrator.run.trial import WorkflowTrial

__all__ = ["trial_as_json", "trial_lines"]


def trial_lines(benchmark: Benchmark, trials: Sequence[WorkflowTrial]) -> Iterator[str]:
    """Yield what each workflow loaded. Tasks on which a workflow fared alike share their lines."""
    for workflow in benchmark.workflows:
        tasks_by_lines: dict[tuple[str, ...], list[str]] = {}
        for trial in trials:
            if trial.workflow == workflow.name:
                verdict = "FAIL" if trial.problem else "ok  "
                lines = (verdict, *_details(trial), *trial.warnings(benchmark.prices))
                tasks_by_lines.setdefault(lines, []).extend(cell.task.id for cell in trial.cells)
        if not tasks_by_lines:
            yield f"ok   workflow {workflow.name}: declares nothing to load"
        for (verdict, *details), tasks in tasks_by_lines.items():
            place = f", on {', '.join(tasks)}" if len(tasks) < len(benchmark.tasks) else ""
            yield f"{verdict} workflow {workflow.name}{place}:"
            yield from (f"       {line}" for line in details or ["nothing to load"])


def _details(trial: WorkflowTrial) -> Iterator[str]:
    names_by_kind: dict[str, list[str]] = {}
    for part in trial.parts:
        kind, _, name = part.id.partition(":")
        if not part.problem:
            names_by_kind.setdefault(kind, []).append(name)
    for kind, names in names_by_kind.items():
        yield f"loaded {kind}: {', '.join(dict.fromkeys(names))}"
    yield from (trial.problem or "").splitlines()


def trial_as_json(trial: WorkflowTrial) -> dict[str, object]:
    return {
        "workflow": trial.workflow,
        "tasks": [cell.task.id for cell in trial.cells],
        "ok": trial.problem is None,
        "problem": trial.problem,
        "parts": [
            {"id": part.id, "file": part.file or None, "problem": part.problem}
            for part in trial.parts
        ],
    }
