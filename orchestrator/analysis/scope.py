"""Says which tasks a comparison speaks of, and what it shows about other tasks like them."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.analysis.models import ComparisonRow, SimilarTasks
from orchestrator.analysis.screening import ScreenedPair
from orchestrator.stats.evidence import Evidence
from orchestrator.units import amount, counted, signed, some_of, span

__all__ = ["screening_notes", "similar_tasks"]


def similar_tasks(key: str, evidence: Evidence) -> SimilarTasks | None:
    """Return the statement with the tasks as the sample, or None if there is only one task."""
    if (found := evidence.on_similar_tasks) is None:
        return None
    interval = f" ({span(found.interval)})" if found.interval else ""
    claim = "has no verdict" if found.verdict == "inconclusive" else f"is {found.verdict}"
    sentence = f"On other tasks like these, {key} {claim}: {signed(found.points)} points{interval}."
    needs_tasks = found.verdict == "inconclusive" and evidence.tasks_disagree
    if needs_tasks:
        sentence += (
            " The difference varies from task to task, so more tasks would help, and more runs of"
            " these would not."
        )
    return SimilarTasks(
        difference=found.points,
        ci_95=found.interval,
        verdict=found.verdict,
        needs_more_tasks=needs_tasks,
        sentence=sentence,
    )


def screening_notes(row: ComparisonRow, pair: ScreenedPair, min_difference: float) -> Iterator[str]:
    """Yield what a reader must know if `--informative` chose the tasks."""
    if not pair.screening:
        return
    note = (
        f"{row.workflow_name} is compared with {row.against} only on the tasks that --informative"
        f" chose, and without the runs that chose them. The result says nothing about"
        f" {counted(len(pair.left_out), 'other task')}: {some_of(pair.left_out)}."
    )
    if row.gain_that_matters and row.gain_that_matters > min_difference:
        gain = amount(round(row.gain_that_matters, 1))
        note += (
            f" A gain shows most on such tasks, so {gain} here stand for {amount(min_difference)}"
            " over all tasks."
        )
    yield note
