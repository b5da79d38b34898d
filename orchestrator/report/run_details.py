"""Reads one run's tests, conversation and diff for the HTML page, cut to a size limit."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from orchestrator.analysis.failures import scoring_details
from orchestrator.analysis.overview import RunRow
from orchestrator.store.details import ScoringDetails
from orchestrator.store.run_report import RunReport, build_report
from orchestrator.store.timeline import Decision, Event, clip

__all__ = ["RunDetails", "read_run_details"]

_STEP_CHARACTERS = 4000
_MARKUP_CHARACTERS = 40
"""The size charged for a step's markup, so that even empty steps count towards the limit."""
_PRIORITY = {"phase": 0, "decision": 0, "prompt": 0, "compaction": 0, "say": 1}
"""The kinds of step with the lowest number are kept first. Tool calls come last."""


@dataclass
class Step:
    """One step of the conversation. A tool call and its result make one step."""

    event: Event
    text: str
    gist: str = ""
    """A one-line preview of a tool call's input."""
    result: Event | None = None
    decision: Decision | None = None

    @property
    def size(self) -> int:
        texts = [self.text, self.gist]
        if self.result:
            texts.append(self.result.text)
        if self.decision:
            texts += [self.decision.asked, self.decision.assumption or ""]
        return sum(map(len, texts)) + _MARKUP_CHARACTERS


@dataclass
class FileChange:
    path: str
    lines: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    left_out: int = 0


class TextBudget:
    """Shortens texts, and replaces them with a placeholder once its characters are used up."""

    def __init__(self, characters: int) -> None:
        self.remaining = characters

    def take(self, text: str) -> str:
        if text and self.remaining <= 0:
            return f"[{len(text):,} characters left out]"
        self.remaining -= min(len(text), _STEP_CHARACTERS)
        return clip(text, _STEP_CHARACTERS)


@dataclass
class RunDetails:
    allowance: TextBudget
    """The budget for the output of tests and commands, and for the judge's reasons."""
    details: ScoringDetails | None = None
    steps: list[Step | int] = field(default_factory=list)
    """An integer in the list is a count of steps that were left out at that place."""
    files: list[FileChange] | None = None
    """None if there is no diff to be read."""
    problem: str | None = None


def read_run_details(row: RunRow, characters: int) -> RunDetails:
    """Give half of the `characters` to the conversation, 30% to the diff and 20% to the rest."""
    shown = RunDetails(TextBudget(characters // 5))
    if folder := row.folder:
        shown.details = scoring_details(row)
        try:
            if folder.patch.is_file():
                shown.files = _parse_patch(folder.patch)
                _truncate_files(shown.files, characters * 3 // 10)
            report = build_report(row.run, folder)
            shown.steps = _truncate_steps(list(_steps(report)), characters // 2)
            if report.events_left_out:
                shown.steps.append(report.events_left_out)
        except (OSError, ValueError, TypeError) as error:
            shown.problem = f"Its folder could not be read ({type(error).__name__})."
    return shown


def _steps(report: RunReport) -> Iterator[Step]:
    results = {event.call_id: event for event in report.timeline if event.kind == "result"}
    decisions, last_answer = iter(report.decisions), None
    for event in report.timeline:
        if event.kind == "decision" and (decision := next(decisions, None)):
            last_answer = decision.answer
            yield _decision_step(event, decision)
        elif event.kind == "call":
            text, preview = _format_arguments(event.text)
            yield Step(event, text, preview, results.get(event.call_id))
        elif event.kind != "result":
            repeats_answer = event.kind == "prompt" and event.text == last_answer
            if not repeats_answer:
                yield Step(event, clip(event.text, _STEP_CHARACTERS))
            last_answer = None


def _decision_step(event: Event, decision: Decision) -> Step:
    # In the other kinds, the question is the Worker's last message, which is already shown.
    show_question = decision.kind in ("question", "tool", "fallback", "plan")
    clipped = {
        "asked": clip(decision.asked, _STEP_CHARACTERS) if show_question else "",
        "assumption": clip(decision.assumption or "", _STEP_CHARACTERS),
    }
    answer = clip(decision.answer, _STEP_CHARACTERS)
    return Step(event, answer, decision=decision.model_copy(update=clipped))


def _format_arguments(text: str) -> tuple[str, str]:
    """Return a tool call's input with one argument a line, and a preview of the first one."""
    preview = text
    with suppress(ValueError, AttributeError, RecursionError):
        arguments = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in json.loads(text).items()
        }
        text = "\n".join(f"{name}: {value}" for name, value in arguments.items())
        preview = next(iter(arguments.values()), "")
    return clip(text, _STEP_CHARACTERS), " ".join(preview.split())[:120]


def _truncate_steps(steps: list[Step], characters: int) -> list[Step | int]:
    """Keep the steps that fit, by priority and from both ends of the conversation inwards."""

    def rank(index: int) -> tuple[int, int]:
        return _PRIORITY.get(steps[index].event.kind, 2), min(index, len(steps) - 1 - index)

    kept = set()
    for index in sorted(range(len(steps)), key=rank):
        characters -= steps[index].size
        if characters < 0:
            break
        kept.add(index)
    shown: list[Step | int] = []
    for is_kept, indexes in groupby(range(len(steps)), kept.__contains__):
        group = [steps[index] for index in indexes]
        shown += group if is_kept else [len(group)]
    return shown


def _parse_patch(patch: Path) -> list[FileChange]:
    files: list[FileChange] = []
    in_hunk = False
    # A carriage return must not be taken for the end of a line.
    with patch.open(encoding="utf-8", errors="replace", newline="\n") as source:
        for line in (each.removesuffix("\n").replace("\r", "\u240d") for each in source):
            if line.startswith("diff --git ") or not files:
                paths = line.removeprefix("diff --git ")  # "a/PATH b/PATH"
                files.append(FileChange(paths[len(paths) // 2 + 1 :].replace("b/", "", 1)[:300]))
                in_hunk = False
                continue
            file, in_hunk = files[-1], in_hunk or line.startswith("@@")
            if in_hunk or not line.startswith(("index ", "--- ", "+++ ")):
                file.lines.append(line if len(line) <= 500 else f"{line[:500]} [cut]")
            if in_hunk:
                file.added += line.startswith("+")
                file.removed += line.startswith("-")
    return files


def _truncate_files(files: list[FileChange], characters: int) -> None:
    """Keep small files whole, and let the large ones share the characters that are left."""
    smallest_first = sorted(files, key=lambda file: sum(map(len, file.lines)))
    for done, file in enumerate(smallest_first):
        share, used, kept = characters // (len(files) - done), 0, 0
        while kept < len(file.lines) and used + len(file.lines[kept]) < share:
            used, kept = used + len(file.lines[kept]) + 1, kept + 1
        characters -= used
        file.lines, file.left_out = file.lines[:kept], len(file.lines) - kept
