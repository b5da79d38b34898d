"""What the page shows of one run when it is opened, cut to a given number of characters."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from orchestrator.report.overview import Listed
from orchestrator.store.details import ScoringDetails, read_details
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.run_report import RunReport, build_report
from orchestrator.store.timeline import Decision, Event, clip

__all__ = ["Allowance", "Dossier", "dossier"]

_STEP_CHARACTERS = 4000
_MARKUP_CHARACTERS = 40
"""What a step takes besides its text, so that countless empty ones do not fit."""
_WORTH = {"phase": 0, "decision": 0, "prompt": 0, "say": 1}
"""The lowest are kept first. Tool calls come last."""


@dataclass
class Step:
    event: Event
    text: str
    gist: str = ""
    result: Event | None = None
    decision: Decision | None = None

    @property
    def size(self) -> int:
        more = [self.result.text] if self.result else []
        more += [self.decision.asked, self.decision.assumption or ""] if self.decision else []
        return sum(map(len, [self.text, self.gist, *more])) + _MARKUP_CHARACTERS


@dataclass
class FileChange:
    path: str
    lines: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    left_out: int = 0


class Allowance:
    """Hands out texts, shortened, until its characters are used up."""

    def __init__(self, characters: int) -> None:
        self.left = characters

    def take(self, text: str) -> str:
        if text and self.left <= 0:
            return f"[{len(text):,} characters left out]"
        self.left -= min(len(text), _STEP_CHARACTERS)
        return clip(text, _STEP_CHARACTERS)


@dataclass
class Dossier:
    allowance: Allowance
    """For the outputs of tests and commands, and for the judge's words."""
    details: ScoringDetails | None = None
    steps: list[Step | int] = field(default_factory=list)
    """A number stands for so many steps that were left out."""
    files: list[FileChange] | None = None
    """None if there is no diff to be read."""
    problem: str | None = None


def dossier(listed: Listed, characters: int) -> Dossier:
    found = Dossier(Allowance(characters // 5))
    if folder := listed.folder:
        found.details = _details(listed, folder)
        try:
            if folder.patch.is_file():
                found.files = _files(folder.patch, characters * 3 // 10)
            report = build_report(listed.run, folder)
            found.steps = _fit(list(_steps(report)), characters // 2)
            found.steps += [report.events_left_out] if report.events_left_out else []
        except (OSError, ValueError, TypeError) as error:
            found.problem = f"Its folder could not be read ({type(error).__name__})."
    return found


def _details(listed: Listed, folder: RunFolder) -> ScoringDetails | None:
    """Return the details of the very scoring whose score is shown, or none."""
    if scoring := listed.scoring:
        for number in (len(listed.run.scorings), None):
            found = read_details(folder, number)
            if found and (found.fingerprint, found.score) == (scoring.fingerprint, scoring.score):
                return found
    return None


def _steps(report: RunReport) -> Iterator[Step]:
    results = {event.call_id: event for event in report.timeline if event.kind == "result"}
    decisions, answer = iter(report.decisions), None
    for event in report.timeline:
        if event.kind == "decision" and (decision := next(decisions, None)):
            # In the other kinds, what was asked is what the Worker has just said.
            quotes = decision.kind in ("question", "tool", "fallback", "plan")
            shown = {
                "asked": clip(decision.asked, _STEP_CHARACTERS) if quotes else "",
                "assumption": clip(decision.assumption or "", _STEP_CHARACTERS),
            }
            answer = decision.answer
            yield Step(
                event, clip(answer, _STEP_CHARACTERS), decision=decision.model_copy(update=shown)
            )
        elif event.kind == "call":
            text, gist = _arguments(event.text)
            yield Step(event, text, gist, results.get(event.call_id))
        elif event.kind != "result":
            if event.kind != "prompt" or event.text != answer:
                yield Step(event, clip(event.text, _STEP_CHARACTERS))
            answer = None


def _arguments(text: str) -> tuple[str, str]:
    """Return a call's input laid out for reading, and its first value."""
    gist = text
    with suppress(ValueError, AttributeError, RecursionError):
        given = {
            k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)
            for k, v in json.loads(text).items()
        }
        text = "\n".join(f"{name}: {value}" for name, value in given.items())
        gist = next(iter(given.values()), "")
    return clip(text, _STEP_CHARACTERS), " ".join(gist.split())[:120]


def _fit(steps: list[Step], room: int) -> list[Step | int]:
    """Keep what is worth most, from both ends of the conversation inwards."""
    count, kept = len(steps), set()
    for index in sorted(
        range(count), key=lambda i: (_WORTH.get(steps[i].event.kind, 2), min(i, count - 1 - i))
    ):
        room -= steps[index].size
        if room < 0:
            break
        kept.add(index)
    shown: list[Step | int] = []
    for is_kept, group in groupby(range(count), kept.__contains__):
        run = [steps[index] for index in group]
        shown += run if is_kept else [len(run)]
    return shown


def _files(patch: Path, room: int) -> list[FileChange]:
    """Split a patch. Small files are shown whole, and large ones share the room that is left."""
    files: list[FileChange] = []
    in_hunk = False
    # A carriage return must not pass for the end of a line.
    with patch.open(encoding="utf-8", errors="replace", newline="\n") as source:
        for line in (each.removesuffix("\n").replace("\r", "\u240d") for each in source):
            if line.startswith("diff --git ") or not files:
                names = line.removeprefix("diff --git ")
                files.append(FileChange(names[len(names) // 2 + 1 :].replace("b/", "", 1)[:300]))
                in_hunk = False
                continue
            file, in_hunk = files[-1], in_hunk or line.startswith("@@")
            if in_hunk or not line.startswith(("index ", "--- ", "+++ ")):
                file.lines.append(line if len(line) <= 500 else f"{line[:500]} [cut]")
                file.added += in_hunk and line.startswith("+")
                file.removed += in_hunk and line.startswith("-")
    by_size = sorted(files, key=lambda file: sum(map(len, file.lines)))
    for done, file in enumerate(by_size):
        share, used, kept = room // (len(files) - done), 0, 0
        while kept < len(file.lines) and used + len(file.lines[kept]) < share:
            used, kept = used + len(file.lines[kept]) + 1, kept + 1
        room -= used
        file.lines, file.left_out = file.lines[:kept], len(file.lines) - kept
    return files
