"""The questions that `bench submit` asks on the terminal."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import click

from orchestrator.app.draft import DOCUMENTS, Draft
from orchestrator.errors import ConfigError
from orchestrator.report.console import say
from orchestrator.scoring.submission import Submission
from orchestrator.store.records import Run
from orchestrator.units import points

__all__ = ["TerminalDialogue"]

_END_OF_PASTE = "END"
_CODE_QUESTION = (
    "Code: a folder, patch or file, `paste`, `skip`, or Enter when all of it is in the workspace"
)


class TerminalDialogue:
    """Asks on stderr and reads the answers from stdin."""

    def begin_task(self, draft: Draft, number: int, total: int) -> None:
        task = draft.task
        say(f"\n== Task {number} of {total}: {task.id} ==\n\n{task.prompt.strip()}\n")
        if task.brief:
            say(f"Tell your workflow this only in answer to questions:\n\n{task.brief.strip()}\n")
        say(f"A workspace for it is ready, if you want one: {draft.workspace}\n")
        for name in DOCUMENTS:
            if draft.has_document(name):
                say(f"Your earlier answer for the {name} is kept.")
            while not draft.has_document(name):
                try:
                    _ask_document(draft, name)
                except ConfigError as error:
                    self.rejected(error)

    def ask_code(self, draft: Draft) -> Submission | None:
        while (answer := _ask(_CODE_QUESTION)) != "skip":
            try:
                if submission := _take_code(draft, answer):
                    return submission
            except ConfigError as error:
                self.rejected(error)
            except (OSError, ValueError) as error:
                self.rejected(ConfigError(f"{answer}: {getattr(error, 'strerror', error)}."))
        return None

    def rejected(self, error: ConfigError) -> None:
        say(f"Rejected: {error}")

    def scored(self, run: Run) -> None:
        scoring = run.scorings[-1]
        say(f"{run.task}: {'no score' if run.score is None else f'score {points(run.score)}'}")
        for remark in filter(None, [scoring.error, *scoring.notes]):
            say(f"    {remark}")


def _ask_document(draft: Draft, name: str) -> None:
    answer = _ask(f"The {name}: a file, `paste`, or Enter for none")
    if answer == "paste":
        draft.paste_document(name, _read_paste())
    else:
        draft.set_document(name, _parse_path(answer) if answer else None)


def _take_code(draft: Draft, answer: str) -> Submission | None:
    """Return the whole work that an answer gives, or else add its one file to the workspace."""
    if answer == "paste":
        text = _read_paste()
        if submission := draft.submit_text(text):
            return submission
        content, name = text.encode(), _ask("Its path in the workspace")
    else:
        path = _parse_path(answer) if answer else draft.workspace
        if submission := draft.submit_path(path):
            return submission
        content = path.read_bytes()
        name = _ask(f"Its path in the workspace [{path.name}]") or path.name
    draft.add_file(name, content)
    say(f"{name} is in the workspace.")
    return None


def _read_line() -> str:
    if not (line := sys.stdin.buffer.readline()):
        say("\nThe input ended. The same command goes on from here.")
        raise KeyboardInterrupt
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n")


def _ask(question: str) -> str:
    click.echo(f"{question}: ", nl=False, err=True)
    return _read_line().strip()


def _read_paste() -> str:
    """Read pasted lines, without the Markdown fence that a chat's answer comes in."""
    say(f"Paste it, then type a line with only {_END_OF_PASTE}.")
    text = "".join(f"{line}\n" for line in iter(_read_line, _END_OF_PASTE))
    fenced = re.fullmatch(r"\s*(`{3,})[\w+-]*\n(.*\n)\1\s*", text, re.DOTALL)
    return fenced[2] if fenced else text


def _parse_path(answer: str) -> Path:
    """Read a path as it is typed, or as a terminal quotes a file that is dropped on it."""
    unquoted = answer.strip("'\"")
    existing = filter(os.path.exists, [answer, unquoted, answer.replace("\\ ", " ")])
    return Path(os.path.expanduser(next(existing, unquoted)))  # noqa: PTH111
