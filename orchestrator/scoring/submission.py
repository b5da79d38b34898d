"""What a person hands in for one task, checked and ready for a box."""

from __future__ import annotations

import ast
import difflib
import re
import tarfile
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from orchestrator import bundles
from orchestrator.config.benchmark import Task
from orchestrator.config.document import nearest
from orchestrator.config.evaluation import PATCH_SUFFIXES
from orchestrator.errors import ConfigError
from orchestrator.scoring.solutions import Solution, read_text
from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, PAPERS_FOLDER

__all__ = ["Submission", "find_work", "is_patch", "read_document", "require_python"]

MAX_FILES = 100_000
MAX_BYTES = 1 << 30

_LAY_OUT = "Put each task's work in a folder or patch that is named after its id."
_LAYOUT = Layout()
_WORKSPACE = PurePosixPath(_LAYOUT.workspace)


@dataclass(frozen=True)
class Submission:
    code: Path
    """A folder, or a patch to the starting workspace."""
    documents: Mapping[str, Path]
    whole: bool = False
    """Whether the folder began as the starting workspace, so that what it lacks was deleted."""

    def solution(
        self, start: Solution, scratch: Path, without: Collection[Path], *, as_is: bool
    ) -> Solution:
        """Return the work, laid over `start`.

        Raises:
            ConfigError: With the reason, if it is malformed.
        """
        kept = PurePosixPath(_LAYOUT.work, PAPERS_FOLDER, "submitted")
        papers = {kept / f"{name}.md": path for name, path in self.documents.items()}
        start = start.with_files(papers, scratch) if papers else start
        if not self.code.is_dir():
            solution = start.with_patch(self.code)
            if not is_patch(solution.patch or ""):
                raise ConfigError(f"{self.code} is no patch. `git diff` makes one.")
            return solution
        try:
            files = bundles.collect(self.code, _WORKSPACE, without)
            if not files:
                raise ConfigError(f"{self.code} holds no files.")
            size = sum(path.lstat().st_size for path in files.values())
            if len(files) > MAX_FILES or size > MAX_BYTES:
                raise ConfigError(f"{self.code} holds over {MAX_FILES:,} files or over 1 GiB.")
            for path in () if as_is else _changed_python(files, start.start):
                require_python(path.read_bytes(), str(path))
            whole = self.whole or (self.code / ".git").exists()
            return replace(start.with_files(files, scratch), replaces_all=whole)
        except OSError as error:
            raise ConfigError(f"{error.filename}: {error.strerror}.") from error


def find_work(folder: Path, tasks: Sequence[Task], every: Sequence[Task]) -> dict[str, Submission]:
    """Return the work for each of `tasks` that a folder has: `ID/` or `ID.patch`.

    For a single task, a folder with nothing of that form is itself the work.
    """
    ids = [task.id for task in every]
    found: dict[str, Path] = {}
    strays = []
    for entry in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        name = entry.stem if entry.suffix in PATCH_SUFFIXES else entry.name
        placed = entry.is_dir() or entry.suffix in PATCH_SUFFIXES
        if not placed or name not in ids or (entry / "__init__.py").exists():
            strays.append(entry)
        elif found.setdefault(name, entry) != entry:
            raise ConfigError(f"Both {found[name]} and {entry} are work on `{name}`. Keep one.")
    if len(tasks) == 1 and not found and not _is_misspelt(strays, ids):
        return {tasks[0].id: Submission(folder, {})}
    for entry in strays:
        if entry.is_dir() or entry.suffix in PATCH_SUFFIXES:
            raise ConfigError(f"{entry} is no task's work. {nearest(entry.stem, ids)} {_LAY_OUT}")
        if len(found) == 1 == len(tasks):
            raise ConfigError(f"It is unclear whether {entry} is part of the work. {_LAY_OUT}")
    if not (work := {t.id: Submission(found[t.id], {}) for t in tasks if t.id in found}):
        raise ConfigError(f"{folder} has no work on these tasks. {_LAY_OUT}")
    return work


def _is_misspelt(entries: Sequence[Path], ids: Sequence[str]) -> bool:
    """Tell whether all that a folder holds is one folder, no package, named nearly as a task."""
    if len(entries) != 1 or not entries[0].is_dir() or (entries[0] / "__init__.py").exists():
        return False
    return bool(difflib.get_close_matches(entries[0].name, ids, cutoff=0.8))


def read_document(path: Path) -> str:
    """Return the text of a spec or a plan.

    Raises:
        ConfigError: If it is malformed.
    """
    text = read_text(path, MAX_TEXT_BYTES).replace("\r\n", "\n")
    if text.startswith(("%PDF", "{\\rtf")):
        raise ConfigError(f"{path} is not plain text. Save it as Markdown.")
    if not any(line.strip() and not line.startswith("#") for line in text.splitlines()):
        raise ConfigError(f"{path} has headings and nothing else.")
    return text


def is_patch(text: str) -> bool:
    return bool(re.search(r"^(diff --git |--- .*\n\+\+\+ .*\n@@ )", text, re.MULTILINE))


def require_python(source: bytes, name: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = (
            f"{name}:{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else name
        )
        reason = error.msg if isinstance(error, SyntaxError) else repr(error)
        raise ConfigError(f"{where} does not parse: {reason}. --as-is takes it anyway.") from None


def _changed_python(files: bundles.Bundle, start: Path | None) -> list[Path]:
    ours = {
        str(name): path
        for name, path in files.items()
        if name.suffix == ".py"
        and path.is_file()
        and not {"site-packages", "node_modules"} & set(name.parts)
    }
    if start:
        with tarfile.open(start, "r|gz") as tar:
            for member in tar:
                source = member.name in ours and member.isreg() and tar.extractfile(member)
                if source and source.read() == ours[member.name].read_bytes():
                    del ours[member.name]
    return list(ours.values())
