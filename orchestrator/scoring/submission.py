"""Finding and checking the work that a person hands in with `bench submit`."""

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
from orchestrator.config.document import suggest
from orchestrator.config.evaluation import PATCH_SUFFIXES
from orchestrator.errors import ConfigError
from orchestrator.scoring.solutions import Solution, read_text
from sandbox.contract import Layout
from sandbox.contract.checks import MAX_TEXT_BYTES, PAPERS_FOLDER

__all__ = ["Submission", "find_work", "is_patch", "read_document", "require_python"]

MAX_FILES = 100_000
MAX_BYTES = 1 << 30

_ADVICE = "Put each task's work in a folder or patch that is named after its id."
_LAYOUT = Layout()
_WORKSPACE = PurePosixPath(_LAYOUT.workspace)


@dataclass(frozen=True)
class Submission:
    """A person's code and documents for one task."""

    code: Path
    """A folder, or a patch to the starting workspace."""
    documents: Mapping[str, Path]
    whole: bool = False
    """Whether the folder is a full copy of the workspace, so that missing files were deleted."""

    def solution(
        self, start: Solution, scratch: Path, without: Collection[Path], *, as_is: bool
    ) -> Solution:
        """Return the work, laid over `start`.

        Raises:
            ConfigError: With the reason, if it is malformed.
        """
        documents_folder = PurePosixPath(_LAYOUT.work, PAPERS_FOLDER, "submitted")
        papers = {documents_folder / f"{name}.md": path for name, path in self.documents.items()}
        start = start.with_files(papers, scratch) if papers else start
        if not self.code.is_dir():
            solution = start.with_patch(self.code)
            if not is_patch(solution.patch or ""):
                raise ConfigError(f"{self.code} is no patch. `git diff` makes one.")
            return solution
        try:
            whole = self.whole or (self.code / ".git").exists()
            files = self._collect_files("" if whole else start.project_folder, without)
            if not as_is:
                for path in _changed_python(files, start.start):
                    require_python(path.read_bytes(), str(path))
            return replace(start.with_files(files, scratch), replaces_all=whole)
        except OSError as error:
            raise ConfigError(f"{error.filename}: {error.strerror}.") from error

    def _collect_files(self, folder: str, without: Collection[Path]) -> bundles.Bundle:
        files = bundles.collect(self.code, _WORKSPACE / folder, without)
        if not files:
            raise ConfigError(f"{self.code} holds no files.")
        size = sum(path.lstat().st_size for path in files.values())
        if len(files) > MAX_FILES or size > MAX_BYTES:
            raise ConfigError(f"{self.code} holds over {MAX_FILES:,} files or over 1 GiB.")
        return files


def find_work(folder: Path, tasks: Sequence[Task], every: Sequence[Task]) -> dict[str, Submission]:
    """Return the work in `folder` for each of `tasks` that has some: `ID/` or `ID.patch`.

    For a single task, a folder with nothing of that form is itself the work.

    Args:
        every: All the benchmark's tasks. Work on those that were not chosen is no mistake.
    """
    ids = [task.id for task in every]
    found, strays = _sort_entries(folder, ids)
    if len(tasks) == 1 and not found and not _is_misspelt(strays, ids):
        return {tasks[0].id: Submission(folder, {})}
    for entry in strays:
        if _is_folder_or_patch(entry):
            raise ConfigError(f"{entry} is no task's work. {suggest(entry.stem, ids)} {_ADVICE}")
        if len(found) == len(tasks) == 1:
            raise ConfigError(f"It is unclear whether {entry} is part of the work. {_ADVICE}")
    work = {task.id: Submission(found[task.id], {}) for task in tasks if task.id in found}
    if not work:
        raise ConfigError(f"{folder} has no work on these tasks. {_ADVICE}")
    return work


def _sort_entries(folder: Path, ids: Sequence[str]) -> tuple[dict[str, Path], list[Path]]:
    """Return a folder's entries that are named after a task, by task id, and all the others."""
    found: dict[str, Path] = {}
    strays = []
    for entry in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        name = entry.stem if entry.suffix in PATCH_SUFFIXES else entry.name
        if name not in ids or not _is_folder_or_patch(entry) or _is_package(entry):
            strays.append(entry)
        elif name in found:
            raise ConfigError(f"Both {found[name]} and {entry} are work on `{name}`. Keep one.")
        else:
            found[name] = entry
    return found, strays


def _is_folder_or_patch(entry: Path) -> bool:
    return entry.is_dir() or entry.suffix in PATCH_SUFFIXES


def _is_package(entry: Path) -> bool:
    """Return whether this is a Python package, which is part of the work whatever its name."""
    return (entry / "__init__.py").exists()


def _is_misspelt(entries: Sequence[Path], ids: Sequence[str]) -> bool:
    """Return whether the only entry is a folder whose name is close to a task's id."""
    if len(entries) != 1 or not entries[0].is_dir() or _is_package(entries[0]):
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
    """Raise a ConfigError that names the line, if the source is not valid Python."""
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
    """Return the submitted Python files that differ from those in the starting archive."""
    changed = {
        str(name): path
        for name, path in files.items()
        if name.suffix == ".py"
        and path.is_file()
        and not {"site-packages", "node_modules"} & set(name.parts)
    }
    if start:
        with tarfile.open(start, "r|gz") as tar:
            for member in tar:
                source = member.name in changed and member.isreg() and tar.extractfile(member)
                if source and source.read() == changed[member.name].read_bytes():
                    del changed[member.name]
    return list(changed.values())
