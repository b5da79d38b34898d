"""One run on a terminal."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress

from orchestrator.report.console import console, text
from orchestrator.store.details import CaseResult, ScoringDetails
from orchestrator.store.records import Metrics
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.run_report import RunReport
from orchestrator.store.timeline import Event, clip
from orchestrator.units import dollars, duration, points

__all__ = ["print_run"]

_LISTED = 20
_GIST_KEYS = ("command", "file_path", "skill", "description", "pattern")


def print_run(
    report: RunReport, details: ScoringDetails | None, folder: RunFolder, *, full: bool
) -> None:
    _print(report.id, "bold")
    if folder.path.parent.parent.name == "scripted":
        _print("The model was scripted: this says nothing about the workflow's quality.")
    sections = {
        "": list(_summary(report)),
        "Errors": report.errors,
        "Notes": report.notes,
        "Score": list(_scoring(details, full=full)) if details else [],
        "Tokens, cost and time": list(_spending(report.metrics)),
        "Files changed": _some(report.files_changed or [], full=full),
        "The Developer's assumptions": report.assumptions,
    }
    for title, lines in sections.items():
        if title and lines:
            _print(f"\n{title}", "bold")
        for line in lines:
            _print(textwrap.indent(line, "  "))
    if report.timeline:
        _print("\nConversation", "bold")
    for before, event in zip([None, *report.timeline], report.timeline, strict=False):
        repeats = before and before.kind == "decision" and before.text.endswith(event.text)
        if not (event.kind == "prompt" and repeats):
            _print_event(event, full=full)
    if report.events_left_out:
        _print(f"{report.events_left_out} more are in {folder.events.name}.")
    _print(f"\nIts files are in {folder.path}")


def _summary(report: RunReport) -> Iterator[str]:
    metrics = report.metrics
    yield f"{report.workflow_name} ({report.workflow_type}) on {report.task}"
    yield f"{report.outcome} ({report.termination_reason}), score {points(report.score)}"
    if report.detail and report.detail not in report.errors:
        yield report.detail
    took = _time(metrics.total_runtime_ms)
    yield f"Started {report.started_at:%Y-%m-%d %H:%M:%S %Z}, took {took}"
    if metrics.total_tokens is not None:
        tokens = f"{metrics.total_tokens:,} tokens{'' if metrics.exact else ' or more'}"
        talk = f"{metrics.turn_count} turn(s), {metrics.prompt_count} prompt(s)"
        yield f"{tokens}, {dollars(metrics.total_cost_usd)}, {talk}"
    if report.found_in not in (None, "workspace"):
        yield f"The work was found in {report.found_in}."
    for number, attempt in enumerate(report.attempts, 1):
        yield f"Try {number} failed after {dollars(attempt.total_cost_usd)}: {attempt.detail}"


def _scoring(details: ScoringDetails, *, full: bool) -> Iterator[str]:
    for each in details.criteria:
        spread = "" if each.spread is None else f", spread {each.spread:g}"
        yield f"{each.name}: {points(each.score)} ({each.kind}, weight {each.weight:.0%}{spread})"
        for title, cases in each.tests_by_outcome().items():
            if title != "passed":
                yield from _some([_case_line(title, case) for case in cases], full=full)
        if each.kept is not None:
            yield f"  {each.kept} other test(s) still pass"
        yield from (f"  {sample.score}: {sample.reason}" for sample in each.samples)
    for name, rubric in details.rubrics.items():
        rated = (f"{key} {s.score if s else 'N/A'}" for key, s in rubric.dimensions.items())
        yield f"{name}: {', '.join(rated) if rubric.paths else 'N/A, no such document'}"
    if measures := details.measures:
        known = measures.model_dump(exclude_none=True)
        yield ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in known.items())


def _case_line(title: str, case: CaseResult) -> str:
    if not case.role:
        return f"  {case.failure}: {case.id}"
    return f"  {title}: {case.id}{f' ({case.failure})' if case.failure else ''}"


def _spending(metrics: Metrics) -> Iterator[str]:
    for how in ("agent", "phase", "model"):
        costs = getattr(metrics, f"cost_by_{how}") or {}
        for name, tokens in (getattr(metrics, f"tokens_by_{how}") or {}).items():
            took = (metrics.runtime_ms_by_phase or {}).get(name) if how == "phase" else None
            line = f"{how} {name}: {tokens:,}, {dollars(costs.get(name))}"
            yield line if took is None else f"{line}, {_time(took)}"
    counted: Mapping[str, Mapping[str, int] | None] = {
        "tokens": metrics.tokens_by_kind,
        "tools": metrics.tool_counts,
        "tool errors": metrics.tool_errors,
        "commands": metrics.commands,
        "skills": metrics.skills,
        "subagents": metrics.subagents,
    }
    for title, counts in counted.items():
        if counts:
            yield f"{title}: {', '.join(f'{name} {n:,}' for name, n in counts.items())}"
    if metrics.waited_ms:
        yield f"waiting for the model service, not counted: {_time(metrics.waited_ms)}"


def _print_event(event: Event, *, full: bool) -> None:
    words = event.text if full else clip(event.text, 600)
    indent = "      " if event.agent.startswith("subagent") else "  "
    if event.kind == "phase":
        _print(f"\n== {words} ==", "bold")
    elif event.kind == "call":
        _print(f"{indent}  {event.tool}: {words if full else _gist(event.text)}", "dim")
    elif event.kind == "result":
        if event.error or full:
            _print(textwrap.indent(words, f"{indent}    "), "red" if event.error else "dim")
    else:
        speaker = {"prompt": "Prompt", "decision": "Developer"}.get(event.kind)
        line = f"{speaker or event.agent.capitalize()}: {words}".replace("\n", "\n  ")
        _print(textwrap.indent(line, indent), "cyan" if speaker else "")


def _gist(arguments: str) -> str:
    with suppress(ValueError, TypeError, StopIteration):
        given = json.loads(arguments)
        arguments = str(next(given[key] for key in _GIST_KEYS if key in given))
    return " ".join(arguments.split())[:120]


def _some(lines: list[str], *, full: bool) -> list[str]:
    if full or len(lines) <= _LISTED:
        return lines
    return [*lines[:_LISTED], f"and {len(lines) - _LISTED} more"]


def _time(milliseconds: int | None) -> str:
    return duration(None if milliseconds is None else milliseconds / 1000)


def _print(line: str, style: str = "") -> None:
    console(stderr=False).print(text(line, style), soft_wrap=True)
