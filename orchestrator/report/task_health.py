"""Prints the health of a benchmark's tasks on a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.analysis.notes import SCRIPTED_NOTICE
from orchestrator.analysis.task_health import TaskHealth, TaskReport
from orchestrator.report.tables import print_lines, print_table
from orchestrator.stats.health import RUNS_TO_KNOW, is_worth_running
from orchestrator.units import counted, dollars, points, span

__all__ = ["print_task_health"]


def print_task_health(report: TaskReport) -> None:
    heads = ["task", "health", "runs", "mean", "workflows' means", "cost/run"]
    print_table(heads, [_cells(task) for task in report.tasks])
    print_lines([*_summary(report.tasks), *([SCRIPTED_NOTICE] if report.scripted else [])])


def _cells(task: TaskHealth) -> list[str]:
    means = task.means.values()
    return [
        task.id,
        task.health.replace("_", " "),
        str(task.n),
        points(task.mean),
        span((min(means), max(means)) if means else None, points),
        dollars(task.mean_cost_usd),
    ]


def _summary(tasks: list[TaskHealth]) -> Iterator[str]:
    idle = [task for task in tasks if not is_worth_running(task.health)]
    if idle:
        line = f"Every workflow scores alike on {len(idle)} of {counted(len(tasks), 'task')}"
        if all(task.mean_cost_usd is not None for task in idle):
            cost = sum(task.mean_cost_usd or 0 for task in idle)
            line += f", at {dollars(cost)} for one run of each"
        if len(idle) < len(tasks):
            yield f"{line}. `bench run --informative` leaves such tasks out."
        else:
            yield f"{line}. Only other tasks can tell these workflows' scores apart."
    if any(task.health == "unknown" for task in tasks):
        yield f"A task's health is unknown until it has {RUNS_TO_KNOW} scored runs."
