"""A batch's progress on stderr: live on a terminal, plain lines elsewhere."""

from __future__ import annotations

import sys
import threading
from datetime import UTC, datetime
from typing import Self

from rich.console import Group
from rich.live import Live

from orchestrator.batch.costs import Forecast
from orchestrator.batch.queue import Watcher
from orchestrator.report.console import console, say, text
from orchestrator.report.run_words import activity, ending
from orchestrator.run.lifecycle import ActiveRun
from orchestrator.store.following import latest_event
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.units import dollars, duration, points

__all__ = ["Progress"]

LOG_SECONDS = 20
"""Without a terminal, a run gets a line on what it is doing at most this often."""


class Progress(Watcher):
    """Prints a batch's forecast, then each run's start, what it is doing, and its result."""

    def __init__(self, title: str, results: Results) -> None:
        self._results = results
        self._finished = threading.Event()
        self._title = title
        self._ended = 0
        self._total = ""
        self._active: list[ActiveRun] = []
        self._live = None
        if sys.stderr.isatty() and not console(stderr=True).is_dumb_terminal:
            self._live = Live(
                console=console(stderr=True),
                get_renderable=self._render,
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        if not self._live:
            threading.Thread(target=self._log_activity, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._live:
            self._live.stop()

    def planned(self, forecast: Forecast) -> None:
        self._total = f"at most {forecast.runs}" if forecast.at_most else str(forecast.runs)
        say(self._title.replace("{runs}", self._total))
        if not self._results.scripted:
            say(_costs(forecast))
        elif forecast.worst_is_whole:
            say(f"Nothing is paid, but --max-cost counts the tokens. {_costs(forecast)}")
        else:
            say("Nothing is paid. A run's dollars are what its tokens would have cost.")

    def started(self, run: ActiveRun) -> None:
        self._active = [*self._active, run]  # A new list, since another thread draws the old one.
        if self._live:
            self._live.start()
        else:
            verb = "resumed" if run.record.worker_finished else "started"
            say(f"{verb} {_label(run)}: {run.record.run_id}")

    def ended(self, run: ActiveRun) -> None:
        record = run.record
        self._active = [other for other in self._active if other is not run]
        self._ended += 1
        facts = [
            "no score" if record.score is None else f"score {points(record.score)}",
            ending(record),
            dollars(record.metrics.total_cost_usd),
            duration(record.duration_seconds),
            record.run_id,
        ]
        say(f"[{self._ended}/{self._total}] {_label(run)}: {', '.join(facts)}")
        for remark in _remarks(record):
            say("\n".join(f"    {line}" for line in remark.splitlines()))

    def _render(self) -> Group:
        lines = [text(f"{self._ended} of {self._total} runs done", "bold")]
        for run in self._active:
            ledger = run.session and run.session.ledger
            spent = [f"turn {ledger.turns}", dollars(ledger.cost_usd)] if ledger else []
            elapsed = duration((datetime.now(UTC) - run.record.timestamp).total_seconds())
            lines.append(text("  ".join([run.record.run_id, _label(run), *spent, elapsed])))
            lines.append(text(f"  {self._doing(run)}", "dim"))
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines)

    def _log_activity(self) -> None:
        said: dict[str, str] = {}
        while not self._finished.wait(LOG_SECONDS):
            for run in self._active:
                run_id, doing = run.record.run_id, self._doing(run)
                if said.get(run_id) != doing:
                    said[run_id] = doing
                    say(f"{run_id}: {doing}")

    def _doing(self, run: ActiveRun) -> str:
        folder = self._results.run_folder(run.record.run_id)
        latest = "" if run.has_work else activity(latest_event(folder))
        return f"{run.stage}, {latest}" if latest else run.stage


def _costs(forecast: Forecast) -> str:
    """Return the likely cost of a batch, and then the most that it can cost."""
    likely = "none yet"
    if forecast.expected_usd is not None:
        likely = dollars(forecast.expected_usd) + (
            " if it goes to the cap" if forecast.at_most else ""
        )
    worst = "unbounded" if forecast.worst_usd is None else dollars(forecast.worst_usd)
    if forecast.worst_usd is not None and not forecast.worst_is_whole:
        worst += " if every run spends its whole budget, plus any judge and retries"
        worst += " (--max-cost caps it all)"
    return f"Estimate from earlier runs: {likely}. Worst-case cost: {worst}."


def _label(run: ActiveRun) -> str:
    workflow = run.cell.workflow
    side = " at the base" if workflow.at_base else ""
    return f"{workflow.name}{side} on {run.cell.task.id} #{run.repeat}"


def _remarks(record: Run) -> list[str]:
    """Return the sentences to show under a run's result."""
    changed_nothing = record.status == "completed" and record.outcome == "failure"
    scoring = record.scorings[-1] if record.scorings else None
    remarks = [record.detail] if record.detail else []
    if scoring and scoring.error:
        remarks.append(f"Not scored: {scoring.error}")
    if changed_nothing:
        remarks.append("The run changed nothing.")
    elif scoring:
        remarks += scoring.notes
    if record.found_in not in (None, "workspace"):
        remarks.append(f"The work was found in {record.found_in}.")
    return remarks + record.notes
