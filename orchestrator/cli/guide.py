"""The questions of `bench submit`. Each answer is saved at once, which is the checkpoint."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import click

from orchestrator.errors import ConfigError

if TYPE_CHECKING:
    from orchestrator.scoring.plan import ScoringPlan
    from orchestrator.scoring.submission import Submission

__all__ = ["Guide"]

END = "END"
DOCUMENTS = ("spec", "plan")


class Guide:
    """Asks a person for their work on one task.

    Args:
        plan: The task's.
        folder: Where the answers are kept until they are a stored run.
        as_is: Whether to take Python that does not parse.
    """

    def __init__(self, plan: ScoringPlan, folder: Path, *, as_is: bool) -> None:
        self._plan = plan
        self._folder = folder
        self._as_is = as_is
        self._workspace = folder / "workspace"

    def begin(self, heading: str) -> None:
        """Show the task, lay out its starting files, and ask for the documents."""
        task = self._plan.task
        self._unpack_start()
        _say(f"\n== {heading} ==\n\n{task.prompt.strip()}\n")
        if task.brief:
            _say(f"Tell your workflow this only in answer to questions:\n\n{task.brief.strip()}\n")
        _say(f"A workspace for it is ready, if you want one: {self._workspace}\n")
        for name in DOCUMENTS:
            saved = self._folder / f"{name}.md"
            if saved.exists():
                _say(f"Your earlier answer for the {name} is kept.")
            while not saved.exists():
                try:
                    _save(saved, self._ask_document(name).encode())
                except ConfigError as error:
                    self.reject(error)

    def ask_code(self) -> Submission | None:
        """Return the work, or None if the person skips the task."""
        from orchestrator.config.evaluation import PATCH_SUFFIXES
        from orchestrator.scoring.submission import Submission, is_patch

        saved = {name: self._folder / f"{name}.md" for name in DOCUMENTS}
        documents = {name: path for name, path in saved.items() if path.stat().st_size}
        while True:
            answer = _ask("Code: a folder, patch or file, `paste`, `skip`, or Enter when all of it"
                          " is in the workspace")  # fmt: skip
            path = _path(answer)
            try:
                if answer == "skip":
                    return None
                if not answer:
                    return Submission(self._workspace, documents, whole=True)
                if answer == "paste":
                    text = _paste()
                    if is_patch(text):
                        _save(patch := self._folder / "pasted.patch", text.encode())
                        return Submission(patch, documents)
                    self._add(_ask("Its path in the workspace"), text.encode())
                elif path.is_dir() or path.suffix in PATCH_SUFFIXES:
                    return Submission(path, documents, whole=path == self._workspace)
                else:
                    content = path.read_bytes()
                    self._add(
                        _ask(f"Its path in the workspace [{path.name}]") or path.name, content
                    )
            except ConfigError as error:
                self.reject(error)
            except (OSError, ValueError) as error:
                self.reject(ConfigError(f"{answer}: {getattr(error, 'strerror', error)}."))

    def reject(self, error: ConfigError) -> None:
        _say(f"Rejected: {error}")

    def _unpack_start(self) -> None:
        from sandbox.contract import Layout

        if self._workspace.exists():
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            (unpacked := Path(scratch, Layout().workspace)).mkdir(parents=True)
            if start := self._plan.untouched().start:
                shutil.unpack_archive(start, scratch, "gztar")
            unpacked.rename(self._workspace)

    def _ask_document(self, name: str) -> str:
        from orchestrator.scoring.submission import read_document

        answer = _ask(f"The {name}: a file, `paste`, or Enter for none")
        if answer != "paste":
            return answer and read_document(_path(answer))
        _save(pasted := self._folder / "pasted.md", _paste().encode())
        try:
            return read_document(pasted)
        except ConfigError as error:
            raise ConfigError(str(error).replace(str(pasted), f"The {name}")) from None

    def _add(self, name: str, content: bytes) -> None:
        from orchestrator.scoring.submission import require_python

        path = PurePosixPath(name)
        if not path.name or path.is_absolute() or {"..", ".git"} & set(path.parts):
            raise ConfigError(f"`{name}` is not a path inside the workspace.")
        if not content.strip() and path.name != "__init__.py":
            raise ConfigError(f"{name} is empty.")
        if path.suffix == ".py" and not self._as_is:
            require_python(content, name)
        _save(self._workspace / path, content)
        _say(f"{name} is in the workspace.")


def _say(text: str) -> None:
    from orchestrator.report.console import say

    say(text)


def _line() -> str:
    if not (line := sys.stdin.buffer.readline()):
        raise click.Abort
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n")


def _ask(question: str) -> str:
    click.echo(f"{question}: ", nl=False, err=True)
    return _line().strip()


def _paste() -> str:
    _say(f"Paste it, then type a line with only {END}.")
    text = "".join(f"{line}\n" for line in iter(_line, END))
    # A chat's answer comes in a fence.
    fenced = re.fullmatch(r"\s*(`{3,})[\w+-]*\n(.*\n)\1\s*", text, re.DOTALL)
    return fenced[2] if fenced else text


def _path(answer: str) -> Path:
    """Read a path as typed, or as a terminal quotes a file that is dropped on it."""
    ways = [answer, answer.strip("'\""), answer.replace("\\ ", " ")]
    return Path(os.path.expanduser(next(filter(os.path.exists, ways), ways[1])))  # noqa: PTH111


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
