"""One run on a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from orchestrator.analysis.failures import criterion_message, failure_message
from orchestrator.report.console import console, text
from orchestrator.report.run_words import ending, gist
from orchestrator.store.details import CaseResult, CriterionDetails, ScoringDetails
from orchestrator.store.records import Metrics, Run
from orchestrator.store.run_report import RunReport, ShownRun
from orchestrator.store.scorings import CriterionScore
from orchestrator.store.timeline import Event, clip
from orchestrator.units import counted, dollars, duration, points, spending

__all__ = ["print_event", "print_run"]

_LISTED = 20


def print_run(shown: ShownRun, *, full: bool, conversation: bool = True) -> None:
    report, details, folder = shown.report, shown.details, shown.folder
    _print(report.id, "bold")
    if shown.scripted:
        _print("The model was scripted: this says nothing about the workflow's quality.")
    stored_scores = shown.run.scorings[-1].criteria if shown.run.scorings else []
    sections = {
        "": list(_summary(report, shown.run)),
        "Errors": report.errors,
        "Notes": report.notes,
        "Score": list(_scoring(details, full=full))
        if details
        else list(map(_score_line, stored_scores)),
        "Tokens, cost and time": list(_spending(report.metrics)),
        "Files changed": _some(report.files_changed or [], full=full),
        "The Developer's assumptions": report.assumptions,
    }
    for title, lines in sections.items():
        if title and lines:
            _print(f"\n{title}", "bold")
        for line in lines:
            _print(textwrap.indent(line, "  "))
    if report.timeline and conversation:
        _print_conversation(report, full=full)
    if folder:
        _print(f"\nIts files are in {folder.path}")
    else:
        _print(
            "\nThis is all that its baseline knows. The run's folder is not here:"
            " `bench merge FILE RESULTS_DIR` copies it from the results that have it."
        )


def _print_conversation(report: RunReport, *, full: bool) -> None:
    _print("\nConversation", "bold")
    for before, event in zip([None, *report.timeline], report.timeline, strict=False):
        repeats = before and before.kind == "decision" and before.text.endswith(event.text)
        if not (event.kind == "prompt" and repeats):
            print_event(event, full=full)
    if report.events_left_out:
        _print(f"{report.events_left_out} more are in events.jsonl.")


def _summary(report: RunReport, run: Run) -> Iterator[str]:
    metrics = report.metrics
    yield f"{report.workflow_name} ({report.workflow_type}) on {report.task}"
    yield f"{ending(run)}, score {points(report.score)}"
    if report.detail and report.detail not in report.errors:
        yield report.detail
    took = _time(metrics.total_runtime_ms)
    yield f"Started {report.started_at:%Y-%m-%d %H:%M:%S %Z}, took {took}"
    talk = f"{metrics.turn_count} turn(s), {metrics.prompt_count} prompt(s)"
    if metrics.total_tokens is not None:
        tokens = f"{metrics.total_tokens:,} tokens{'' if metrics.exact else ' or more'}"
        yield f"{tokens}, {dollars(metrics.total_cost_usd)}, {talk}"
    elif metrics.turn_count is not None:
        yield talk
    if metrics.compactions:
        cost = spending(metrics.compaction_tokens, metrics.compaction_cost_usd)
        yield f"The context was compacted {counted(metrics.compactions, 'time')}, for {cost}."
    if report.found_in not in (None, "workspace"):
        yield f"The work was found in {report.found_in}."
    for number, attempt in enumerate(report.attempts, 1):
        yield f"Try {number} failed after {dollars(attempt.total_cost_usd)}: {attempt.detail}"


def _score_line(each: CriterionScore) -> str:
    spread = "" if each.spread is None else f", spread {each.spread:g}"
    return f"{each.name}: {points(each.score)} ({each.kind}, weight {each.weight:.0%}{spread})"


def _scoring(details: ScoringDetails, *, full: bool) -> Iterator[str]:
    for each in details.criteria:
        yield from _criterion(each, full=full)
    for name, rubric in details.rubrics.items():
        rated = (f"{key} {s.score if s else 'N/A'}" for key, s in rubric.dimensions.items())
        yield f"{name}: {', '.join(rated) if rubric.paths else 'N/A, no such document'}"
    if measures := details.measures:
        known = measures.model_dump(exclude_none=True)
        yield ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in known.items())


def _criterion(result: CriterionDetails, *, full: bool) -> Iterator[str]:
    yield _score_line(result)
    if result.kind == "behaviour" and result.reason:
        yield f"  {result.reason}"
    if result.ran and result.score != 100 and not any(case.failure for case in result.tests):
        output = result.ran.output.strip() if full else criterion_message(result)
        yield textwrap.indent(output, "    ")
    for title, cases in result.tests_by_outcome().items():
        if title != "passed":
            yield from _some([_case_text(title, case, full=full) for case in cases], full=full)
    if result.kept is not None:
        yield f"  {result.kept} other test(s) still pass"
    yield from (f"  {sample.score}: {sample.reason}" for sample in result.samples)


def _case_text(title: str, case: CaseResult, *, full: bool) -> str:
    """Return a test's name and, if it failed, its message or with `full` all its output."""
    line = f"  {case.failure}: {case.id}"
    if case.role:
        line = f"  {title}: {case.id}{f' ({case.failure})' if case.failure else ''}"
    if not (case.failure and case.output.strip()):
        return line
    message = case.output.strip() if full else failure_message(case)
    return f"{line}\n{textwrap.indent(message, '      ')}"


def _spending(metrics: Metrics) -> Iterator[str]:
    for how in ("agent", "phase", "model"):
        costs = getattr(metrics, f"cost_by_{how}") or {}
        for name, tokens in (getattr(metrics, f"tokens_by_{how}") or {}).items():
            took = (metrics.runtime_ms_by_phase or {}).get(name) if how == "phase" else None
            line = f"{how} {name}: {tokens:,}, {dollars(costs.get(name))}"
            yield line if took is None else f"{line}, {_time(took)}"
    tallies: Mapping[str, Mapping[str, int] | None] = {
        "tokens": metrics.tokens_by_kind,
        "tools": metrics.tool_counts,
        "tool errors": metrics.tool_errors,
        "commands": metrics.commands,
        "skills": metrics.skills,
        "subagents": metrics.subagents,
    }
    for title, counts in tallies.items():
        if counts:
            yield f"{title}: {', '.join(f'{name} {n:,}' for name, n in counts.items())}"
    if metrics.waited_ms:
        yield f"waiting for the model service, not counted: {_time(metrics.waited_ms)}"


def print_event(event: Event, *, full: bool) -> None:
    words = event.text if full else clip(event.text, 600)
    indent = "      " if event.agent.startswith("subagent") else "  "
    if event.kind == "phase":
        _print(f"\n== {words} ==", "bold")
    elif event.kind == "call":
        _print(f"{indent}  {event.tool}: {words if full else gist(event.text)}", "dim")
    elif event.kind == "result":
        if event.error or full:
            _print(textwrap.indent(words, f"{indent}    "), "red" if event.error else "dim")
    else:
        speaker = {"prompt": "Prompt", "decision": "Developer"}.get(event.kind)
        line = f"{speaker or event.agent.capitalize()}: {words}".replace("\n", "\n  ")
        _print(textwrap.indent(line, indent), "cyan" if speaker else "")


def _some(lines: list[str], *, full: bool) -> list[str]:
    if full or len(lines) <= _LISTED:
        return lines
    return [*lines[:_LISTED], f"and {len(lines) - _LISTED} more"]


def _time(milliseconds: int | None) -> str:
    return duration(None if milliseconds is None else milliseconds / 1000)


def _print(line: str, style: str = "") -> None:
    console(stderr=False).print(text(line, style), soft_wrap=True)
