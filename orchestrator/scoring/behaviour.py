"""Scores the criteria on behaviour, from the gateway's record and the files that a run left."""

from __future__ import annotations

import posixpath
import shlex
from dataclasses import dataclass
from functools import cached_property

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
        text = await self._text(wanted.place)
        if text is None:
            return False, f"The run left no file {wanted.place}."
        (count,) = await count_matches(wanted.pattern, [text])
        return _within(wanted, count, f"In {wanted.place}, `{wanted.pattern}` occurs")

    async def _text(self, place: str) -> str | None:
        if place == ANSWER:
            return self._trace.answer()
        if place == TRANSCRIPT:
            return self._trace.transcript()
        if place == NEW_FILES:
            return "\n".join(self._new_files())
        path = posixpath.normpath(posixpath.join(self.project_folder, place))
        content = (await self.box.ask(ReadVersions(path=path), Versions)).work
        if content is not None:
            return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        if (await self.box.run(shlex.join(["test", "-f", place]))).exit_code == 0:
            raise ScoringError(f"{place} is too large to search, or is a link.")
        return None

    async def _file_exists(self, wanted: FileExists) -> _Finding:
        paths = self._new_files()
        # The change names an ignored folder, such as dist/, without its files.
        if folders := [f"./{path}" for path in paths if path.endswith("/")]:
            name = posixpath.basename(wanted.path).replace("**", "*") or "*"
            listed = await self.box.run(shlex.join(["find", *folders, "-type", "f", "-name", name]))
            paths += map(posixpath.normpath, listed.output.splitlines())
        files = [path for path in paths if not path.endswith("/")]
        found = list(map(str, GitIgnoreSpec.from_lines([wanted.path]).match_files(files)))
        made = some_of(found) if found else f"no file that matches {wanted.path}"
        return bool(found) == wanted.exists, f"The run created {made}."

    def _new_files(self) -> list[str]:
        """Return the paths that the run created in the project's folder, relative to that."""
        new = [file.path for file in self.change.files if file.status == "new"]
        prefix = posixpath.join(self.project_folder, "")
        inside = (path for path in (*new, *self.change.ignored) if path.startswith(prefix))
        return sorted(path.removeprefix(prefix) for path in inside)


def _within(bounds: Bounds, count: int, subject: str) -> _Finding:
    wanted = f"at least {bounds.min}" if bounds.max is None else f"{bounds.min} to {bounds.max}"
    return bounds.allow(count), f"{subject} {counted(count, 'time')}. Wanted: {wanted}."


def _describe(call: CallPattern) -> str:
    return f"{call.tool} with `{call.input}`" if call.input else call.tool
