"""`report.json`: all that is known of one run, in one file with a published schema."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from orchestrator.base_schema import BaseSchema
from orchestrator.errors import StorageError
from orchestrator.store.details import ScoringDetails, read_details
from orchestrator.store.lines import read_lines
from orchestrator.store.records import Attempt, Metrics, Reason, Run
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import Decision, Event, clip

__all__ = ["RunReport", "ShownRun", "ToolCall", "build_report", "write_report"]

MAX_EVENTS = 10_000


class ToolCall(BaseSchema):
    time: datetime
    phase: str
    agent: str
    name: str
    input: str
    failed: bool | None = Field(default=None, description="Null if no result reached the model.")
    error: str | None = None


class RunReport(BaseSchema):
    """One run of one workflow on one task. Keys may be added."""

    model_config = ConfigDict(extra="allow")

    format: int
    id: str
    task: str
    workflow_name: str
    workflow_type: str
    status: Literal["pending", "running", "completed", "failed"]
    started_at: datetime
    ended_at: datetime
    outcome: Literal["success", "partial", "failure"]
    termination_reason: Reason
    detail: str | None = None
    score: float | None = Field(default=None, description="From 0 to 100. Null if there is none.")
    metrics: Metrics
    timeline: list[Event]
    events_left_out: int = Field(description=f"Those after the first {MAX_EVENTS:,}.")
    tool_calls: list[ToolCall]
    decisions: list[Decision]
    assumptions: list[str]
    found_in: str | None = None
    files_changed: list[str] | None = Field(
        default=None, description="Null if the work was never looked at."
    )
    refused_hosts: list[str]
    attempts: list[Attempt]
    notes: list[str]
    errors: list[str]


@dataclass(frozen=True)
class ShownRun:
    """All that `bench show` prints of a run."""

    run: Run
    report: RunReport
    details: ScoringDetails | None
    folder: RunFolder | None
    """None if only the run's baseline is on this machine."""
    scripted: bool


def build_report(run: Run, folder: RunFolder) -> RunReport:
    """Assemble a run's report from its record and the files in its folder."""
    decisions = list(itertools.islice(read_lines(folder.decisions, Decision), MAX_EVENTS))
    events = _events_in_order(folder, decisions)
    timeline = list(itertools.islice(events, MAX_EVENTS))
    details = read_details(folder)
    return RunReport(
        **run.model_dump(include={"workflow_name", "status", "detail", "score", "found_in"}),
        format=1,
        id=run.run_id,
        task=run.task or "",
        workflow_type=run.workflow_type or run.kind or "",
        started_at=run.timestamp,
        ended_at=run.ended_at or run.timestamp,
        outcome=run.outcome or "failure",
        termination_reason=run.termination_reason or "cancelled",
        metrics=run.metrics,
        timeline=timeline,
        events_left_out=sum(1 for _ in events),
        tool_calls=list(_tool_calls(timeline)),
        decisions=decisions,
        assumptions=[each.assumption for each in decisions if each.assumption],
        files_changed=details.files if details else None,
        refused_hosts=run.refused_hosts,
        attempts=run.attempts,
        notes=[*run.notes, *(run.scorings[-1].notes if run.scorings else ())],
        errors=_errors(run),
    )


def write_report(run: Run, folder: RunFolder) -> None:
    """Write the report of a run that has ended."""
    try:
        folder.report.write_text(build_report(run, folder).model_dump_json(indent=1), "utf-8")
    except OSError as error:
        raise StorageError(f"{folder.report}: {error.strerror}.") from error


def _events_in_order(folder: RunFolder, decisions: list[Decision]) -> Iterator[Event]:
    """Merge the Developer's decisions into the run's other events, by time."""
    decided = (
        Event(time=d.time, phase=d.phase, agent="developer", kind="decision", text=_describe(d))
        for d in decisions
    )
    return iter(heapq.merge(read_lines(folder.events, Event), decided, key=lambda e: e.time))


def _errors(run: Run) -> list[str]:
    errors = []
    if run.detail and run.termination_reason in ("crashed", "setup_error", "infrastructure"):
        errors.append(run.detail)
    if run.scorings and run.scorings[-1].error:
        errors.append(run.scorings[-1].error)
    return errors


def _describe(decision: Decision) -> str:
    if decision.kind in ("question", "tool", "fallback", "plan"):
        return f"{clip(decision.asked, 4000)}\n-> {decision.answer}"
    return decision.answer


def _tool_calls(timeline: list[Event]) -> Iterator[ToolCall]:
    results = {event.call_id: event for event in timeline if event.kind == "result"}
    for call in (event for event in timeline if event.kind == "call"):
        result = results.get(call.call_id)
        yield ToolCall(
            **call.model_dump(include={"time", "phase", "agent"}),
            name=call.tool or "",
            input=call.text,
            failed=result.error if result else None,
            error=result.text if result and result.error else None,
        )
