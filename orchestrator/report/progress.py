"""A batch's progress on stderr: live on a terminal, plain lines elsewhere."""

from __future__ import annotations

import sys
from datetime import UTC, datetime
from typing import Self

from rich.live import Live
from rich.table import Table

from orchestrator.batch.costs import Forecast
from orchestrator.batch.queue import Watcher
from orchestrator.report.console import console, say, text
from orchestrator.run.lifecycle import Job
from orchestrator.units import dollars, duration, points

__all__ = ["Progress"]


class Progress(Watcher):
    """Watches a batch."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._ended = 0
        self._total = ""
        self._active: list[Job] = []
        self._live = None
        if sys.stderr.isatty() and not console(stderr=True).is_dumb_terminal:
            self._live = Live(
                console=console(stderr=True),
                get_renderable=self._render,
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def planned(self, forecast: Forecast) -> None:
        self._total = f"{'at most ' * forecast.at_most}{forecast.runs}"
        worst = "unbounded" if forecast.worst_usd is None else dollars(forecast.worst_usd)
        if forecast.worst_usd is not None and not forecast.worst_is_whole:
            worst += ", plus any judge and retries (--max-cost caps it all)"
        expected = forecast.expected_usd
        estimate = "none yet" if expected is None else dollars(expected)
        say(self._title.replace("{runs}", self._total))
        say(f"Worst-case cost: {worst}. Estimate from earlier runs: {estimate}.")

    def started(self, job: Job) -> None:
        self._active = [*self._active, job]  # A new list, since another thread draws the old one.
        if self._live:
            self._live.start()
        else:
            say(f"{'resumed' if job.run.worker_finished else 'started'} {_label(job)}")

    def ended(self, job: Job) -> None:
        run = job.run
        self._active = [other for other in self._active if other is not job]
        self._ended += 1
        facts = [
            "no score" if run.score is None else f"score {points(run.score)}",
            f"{run.outcome} ({run.termination_reason})",
            dollars(run.metrics.total_cost_usd),
            duration(run.duration_seconds),
        ]
        say(f"[{self._ended}/{self._total}] {_label(job)}: {', '.join(facts)}")
        for remark in filter(None, _remarks(job)):
            say("\n".join(f"    {line}" for line in remark.splitlines()))

    def _render(self) -> Table:
        table = Table.grid(padding=(0, 2))
        table.add_row(text(f"{self._ended} of {self._total} runs done", "bold"))
        for job in self._active:
            ledger = job.session and job.session.ledger
            elapsed = duration((datetime.now(UTC) - job.run.timestamp).total_seconds())
            cells = (
                _label(job),
                job.stage,
                f"turn {ledger.turns}" if ledger else "",
                dollars(ledger.cost_usd) if ledger else "",
                elapsed,
            )
            table.add_row(*map(text, cells))
        return table


def _label(job: Job) -> str:
    return f"{job.cell.workflow.name} on {job.cell.task.id} #{job.repeat}"


def _remarks(job: Job) -> list[str | None]:
    run = job.run
    unchanged = run.status == "completed" and run.outcome == "failure"
    return [
        run.detail,
        *(scoring.error and f"Not scored: {scoring.error}" for scoring in run.scorings[-1:]),
        *(note for scoring in run.scorings[-1:] for note in scoring.notes if not unchanged),
        "The run changed nothing." if unchanged else None,
        f"The work was found in {run.found_in}."
        if run.found_in not in (None, "workspace")
        else None,
        *run.notes,
    ]
