"""What a batch will run: every input copied and fingerprinted before anything is spent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from orchestrator.config.benchmark import Benchmark, Content, Task, Workflow
from orchestrator.engines.choice import Engines
from orchestrator.errors import ConfigError
from orchestrator.inputs.fingerprints import environment_fields, task_fields, workflow_fields
from orchestrator.inputs.skills import pack_task_skills
from orchestrator.inputs.versions import content_version
from orchestrator.inputs.workflow_files import WorkflowFiles, pack_task_files, pack_workflow_files
from orchestrator.run.cell import Cell
from orchestrator.scoring.plan import plan_all_scoring
from orchestrator.store.results import Results

__all__ = ["plan_cells"]


def plan_cells(
    benchmark: Benchmark, engines: Engines, results: Results, scratch: Path
) -> list[Cell]:
    """Return the cells. Inputs are copied to `scratch`, so that edits during a batch stay out."""
    hidden = [*benchmark.hidden, *results.places]
    files = _pack_workflows(benchmark, hidden, scratch)
    plans = {plan.task.id: plan for plan in plan_all_scoring(benchmark, results, scratch)}
    inputs = {task.id: pack_task_files(task, hidden, scratch) for task in benchmark.tasks}
    skills = {task.id: pack_task_skills(task, hidden, scratch) for task in benchmark.tasks}
    cells = []
    for task, workflow in benchmark.pairs():
        plan, own_files = plans[task.id], files[workflow.key, task.id]
        if overlay := workflow.overlays.get(task.id):
            workflow = replace(workflow, without=[*workflow.without, *overlay.without])
        workflow = _within_task_limits(_with_content(workflow, own_files), task)
        snapshot, engine = plan.snapshot(), plan.engine(engines, workflow.other_release)
        start = plan.snapshot(workflow.without)
        task_archive, inputs_digest = inputs[task.id]
        cells.append(
            Cell(
                workflow=workflow,
                scoring_plan=plan,
                engine=engine,
                plain_engine=plan.engine(engines),
                start=start.archive if start else None,
                task_archive=task_archive,
                skills_archive=skills[task.id] if workflow.task_skills else None,
                workflow_archive=own_files.archive,
                plugins=own_files.plugin_folders,
                fingerprint=task_fields(task, snapshot, inputs_digest)
                | workflow_fields(workflow, own_files)
                | environment_fields(task, benchmark.developer, engine),
            )
        )
    for workflow in benchmark.workflows:
        own_cells = [cell for cell in cells if cell.workflow.key == workflow.key]
        _require_something_left_out(workflow, own_cells, benchmark.added_files)
    return cells


def _pack_workflows(
    benchmark: Benchmark, hidden: list[Path], scratch: Path
) -> dict[tuple[str, str], WorkflowFiles]:
    """Return the files by baseline key and task id. Tasks that get the same files share them."""
    packed: dict[object, WorkflowFiles] = {}
    files = {}
    for task, workflow in benchmark.pairs():
        overlay = workflow.overlays.get(task.id)
        places = (task.project_folder, overlay.folder if overlay else None)
        if (workflow.key, places) not in packed:
            packed[workflow.key, places] = pack_workflow_files(workflow, *places, hidden, scratch)
        files[workflow.key, task.id] = packed[workflow.key, places]
    return files


def _with_content(workflow: Workflow, files: WorkflowFiles) -> Workflow:
    listings = {
        files.plugins_digest: files.plugins_listing,
        files.files_digest: files.files_listing,
    }
    if files.skills_digest:
        listings[files.skills_digest] = files.skills_listing
    content = replace(
        workflow.content or Content(),
        version=content_version(workflow, files),
        listings=listings,
        whole_plugins_digest=files.whole_plugins_digest,
    )
    return replace(workflow, content=content)


def _require_something_left_out(
    workflow: Workflow, cells: list[Cell], added_files: Sequence[str]
) -> None:
    """Refuse a `without` that matches nothing, which would make a control arm like the others."""
    patterns = GitIgnoreSpec.from_lines(workflow.without)
    # If a workflow adds such a file, the arms differ even where no task starts with one.
    if not workflow.without or any(patterns.match_file(f"{name}/") for name in added_files):
        return
    for cell in cells:
        whole, reduced = cell.scoring_plan.snapshot(), cell.scoring_plan.snapshot(workflow.without)
        if whole and reduced and whole.files != reduced.files:
            return
    raise ConfigError(
        f"The workflow `{workflow.name}` is `without` {', '.join(workflow.without)}, but no task"
        " starts with such a file. Runs get only what was committed at their start. To add a file"
        " to the other workflow instead, use its `files`."
    )


def _within_task_limits(workflow: Workflow, task: Task) -> Workflow:
    """Return the workflow with the lower of its own and the task's limits, and the task's tools."""
    changes: dict[str, object] = {}
    for name in ("timeout_seconds", "max_turns"):
        own, tasks = getattr(workflow.settings, name), getattr(task, name)
        if tasks and (own is None or tasks < own):
            changes[name] = tasks
    if task.allowed_tools is not None and workflow.settings.allowed_tools is None:
        changes["allowed_tools"] = [*task.allowed_tools]
    return replace(workflow, settings=workflow.settings.model_copy(update=changes))
