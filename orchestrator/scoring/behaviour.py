"""Scores the criteria on behaviour, from the gateway's record and the files that a run left."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from orchestrator.config.behaviour import (
    ANSWER,
    NEW_FILES,
    TRANSCRIPT,
    Behaviour,
    Bounds,
    CallPattern,
    FileExists,
    Matches,
    ToolUsed,
)
from orchestrator.config.evaluation import Criterion
from orchestrator.errors import ScoringError
from orchestrator.scoring.checking_box import CheckingBox
from orchestrator.scoring.checks.base import result_of
from orchestrator.scoring.search import count_matches
from orchestrator.store.details import CriterionDetails
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.starts import read_start
from orchestrator.store.trace import Trace, read_trace
from orchestrator.units import counted, some_of
from sandbox.contract.checks import Change, ReadVersions, Versions

__all__ = ["BehaviourScorer"]

_Finding = tuple[bool, str]
"""Whether a criterion is met, and a sentence that says what was found."""


@dataclass
class BehaviourScorer:
    """Must be used before any of the work's code runs in the box, which could change the files."""

    folder: RunFolder
    box: CheckingBox
    change: Change
    project_folder: str

    async def score(self, criterion: Criterion) -> CriterionDetails:
        """Return a criterion's result. An observation that cannot be made has no value."""
        assert criterion.behaviour
        result = result_of(criterion)
        try:
            is_met, result.reason = await self._find(criterion.behaviour)
            result.score = 100.0 * is_met
        except ScoringError as error:
            if criterion.weight:
                raise ScoringError(f"`{criterion.name}` cannot be scored. {error}") from error
            result.reason = str(error)
        return result

    @cached_property
    def _trace(self) -> Trace:
        return read_trace(self.folder)

    async def _find(self, behaviour: Behaviour) -> _Finding:
        if isinstance(behaviour, ToolUsed):
            count = len(await self._positions(behaviour))
            return _within(behaviour, count, f"{_describe(behaviour)} was called")
        if isinstance(behaviour, Matches):
            return await self._matches(behaviour)
        if isinstance(behaviour, FileExists):
            return await self._file_exists(behaviour)
        return await self._in_order(behaviour)

    async def _positions(self, wanted: CallPattern) -> list[int]:
        calls = self._trace.calls(wanted.tool)
        if not (wanted.input and calls):
            return list(calls)
        counts = await count_matches(wanted.input, [*map(self._trace.input_of, calls.values())])
        return [position for position, count in zip(calls, counts, strict=True) if count]

    async def _in_order(self, steps: list[CallPattern]) -> _Finding:
        previous = -1
        for step in steps:
            positions = await self._positions(step)
            if not positions:
                return False, f"{_describe(step)} was never called."
            if positions[0] <= previous:
                return False, f"{_describe(step)} was called too early."
            previous = positions[0]
        return True, "The first calls came in this order."

    async def _matches(self, wanted: Matches) -> _Finding:
        text = await self.text(wanted.place)
        if text is None:
            return False, f"The run left no file {wanted.place}."
        (count,) = await count_matches(wanted.pattern, [text])
        return _within(wanted, count, f"In {wanted.place}, `{wanted.pattern}` occurs")

    async def text(self, place: str) -> str | None:
        """Return the text that `matches.in` names, or None if that is a missing file."""
        if place == ANSWER:
            return self._trace.answer()
        if place == TRANSCRIPT:
            return self._trace.transcript()
        if place == NEW_FILES:
            return "\n".join(await self._new_paths())
        path = posixpath.normpath(posixpath.join(self.project_folder, place))
        content = (await self.box.ask(ReadVersions(path=path), Versions)).work
        if content is not None:
            return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        if (await self.box.run(shlex.join(["test", "-f", place]))).exit_code == 0:
            raise ScoringError(f"{place} is too large to search, or is a link.")
        return None

    async def _file_exists(self, wanted: FileExists) -> _Finding:
        paths = await self._new_paths()
        name = posixpath.basename(wanted.path.rstrip("/")).replace("**", "*") or "*"
        paths += await self._files_in([path for path in paths if path.endswith("/")], name)
        files = [path for path in paths if not path.endswith("/")]
        found = list(map(str, GitIgnoreSpec.from_lines([wanted.path]).match_files(files)))
        made = some_of(found) if found else f"no file that matches {wanted.path}"
        return bool(found) == wanted.exists, f"The run created {made}."

    async def _new_paths(self) -> list[str]:
        """Return what the run created in the project's folder. A new ignored folder is one path."""
        old = set(self._in_project(read_start(self.folder).ignored))
        old_folders = {f"{folder}/" for path in old for folder in PurePosixPath(path).parents}
        ignored = set(self._in_project(self.change.ignored)) - old
        in_old_folders = await self._files_in(sorted(ignored & old_folders), "*")
        tracked = self._in_project(file.path for file in self.change.files if file.status == "new")
        return sorted({*tracked, *ignored, *in_old_folders} - old - old_folders)

    def _in_project(self, paths: Iterable[str]) -> list[str]:
        prefix = posixpath.join(self.project_folder, "")
        return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

    async def _files_in(self, folders: list[str], name: str) -> list[str]:
        """Return the files in these folders that have this name, or lie in a folder that has."""
        if not folders:
            return []
        tests = ["-type", "f", "(", "-name", name, "-o", "-path", f"*/{name}/*", ")"]
        listed = await self.box.run(shlex.join(["find", *(f"./{f}" for f in folders), *tests]))
        # A long output loses its start, and so may begin with part of a path.
        return [posixpath.normpath(x) for x in listed.output.splitlines() if x.startswith("./")]


def _within(bounds: Bounds, count: int, subject: str) -> _Finding:
    wanted = f"at least {bounds.min}" if bounds.max is None else f"{bounds.min} to {bounds.max}"
    if bounds.min == bounds.max:
        wanted = str(bounds.min or "never")
    return bounds.allow(count), f"{subject} {counted(count, 'time')}. Wanted: {wanted}."


def _describe(call: CallPattern) -> str:
    return f"{call.tool} with `{call.input}`" if call.input else call.tool
