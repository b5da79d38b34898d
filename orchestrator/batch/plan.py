"""What a batch will run: every input copied and fingerprinted before anything is spent."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.config.benchmark import Benchmark, Task, Workflow
from orchestrator.engines.choice import Engines
from orchestrator.inputs.fingerprints import environment_fields, task_fields, workflow_fields
from orchestrator.inputs.workflow_files import pack_workflow_files
from orchestrator.run.cell import Cell
from orchestrator.scoring.plan import plan_scoring
from orchestrator.store.results import Results

__all__ = ["plan_cells"]


def plan_cells(
    benchmark: Benchmark, engines: Engines, results: Results, scratch: Path
) -> list[Cell]:
    """Return the cells. Inputs are copied to `scratch`, so that edits during a batch stay out."""
    hidden = [*benchmark.hidden, *results.places]
    files = {each.name: pack_workflow_files(each, hidden, scratch) for each in benchmark.workflows}
    plans = {task.id: plan_scoring(benchmark, task, results, scratch) for task in benchmark.tasks}
    cells = []
    for task, workflow in benchmark.pairs():
        workflow = _within_time_limit(workflow, task)
        plan, own_files = plans[task.id], files[workflow.name]
        snapshot, engine = plan.snapshot(), plan.engine(engines)
        cells.append(
            Cell(
                workflow=workflow,
                scoring_plan=plan,
                engine=engine,
                start=snapshot.archive if snapshot else None,
                workflow_archive=own_files.archive,
                plugins=own_files.plugin_folders,
                fingerprint=task_fields(task, snapshot)
                | workflow_fields(workflow, own_files)
                | environment_fields(task, benchmark.developer, engine),
            )
        )
    return cells


def _within_time_limit(workflow: Workflow, task: Task) -> Workflow:
    """Return the workflow with the lower of its own time limit and the task's."""
    if not task.timeout_seconds or task.timeout_seconds >= workflow.settings.timeout_seconds:
        return workflow
    settings = workflow.settings.model_copy(update={"timeout_seconds": task.timeout_seconds})
    return replace(workflow, settings=settings)
