"""The criteria on behaviour, which ask what a run did and need no model."""

from __future__ import annotations

import difflib
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, model_validator

from orchestrator.config.document import Section
from orchestrator.config.fields import Glob, Regex, Text, check_inside
from orchestrator.config.tools import Tool

__all__ = [
    "ANSWER",
    "NEW_FILES",
    "TRANSCRIPT",
    "Behaviour",
    "Bounds",
    "CallPattern",
    "FileExists",
    "Matches",
    "ToolOrder",
    "ToolUsed",
]

ANSWER, TRANSCRIPT, NEW_FILES = "answer", "transcript", "new-files"
"""The values of `matches.in` that name no file."""
_OTHER_TOOLS_NAMES = {"last_message": ANSWER, "output": ANSWER, "trace": TRANSCRIPT}


def _check_place(place: str) -> str:
    """Refuse a misspelt name of a text, which would be taken for a file that no run leaves."""
    names = (ANSWER, TRANSCRIPT, NEW_FILES)
    close = difflib.get_close_matches(place.lower(), names, n=1, cutoff=0.8)
    meant = close[0] if close else _OTHER_TOOLS_NAMES.get(place, place)
    if meant != place and not re.search(r"[./]", place):
        raise ValueError(f"did you mean `{meant}`? For a file of this name, write ./{place}.")
    return check_inside(place)


def _check_matchable(glob: str) -> str:
    if glob.startswith(("!", "#")) or re.search(r"\{.*,.*\}", glob) or ".." in glob.split("/"):
        raise ValueError(
            f"`{glob}` would match no file. Give one pattern as in .gitignore, without {{a,b}}."
        )
    return glob


class Bounds(Section):
    """How often something must occur."""

    min: NonNegativeInt = 1
    max: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max == 0 and "min" not in self.model_fields_set:
            self.min = 0
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` is below `min`, so no run could pass.")
        if self.max is None and self.min == 0:
            raise ValueError("with `min: 0` and no `max`, no run could fail. Give a `max`.")
        return self

    def allow(self, count: int) -> bool:
        return self.min <= count and (self.max is None or count <= self.max)


class CallPattern(Section):
    tool: Tool
    input: Regex | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"tool": given} if isinstance(given, str) else given


class ToolUsed(Bounds, CallPattern):
    pass


class Matches(Bounds):
    model_config = ConfigDict(serialize_by_alias=True)

    pattern: Annotated[Regex, Field(min_length=1)]
    place: Annotated[Text, AfterValidator(_check_place)] = Field(ANSWER, alias="in")

    @model_validator(mode="before")
    @classmethod
    def _from_pattern(cls, given: Any) -> Any:
        return {"pattern": given} if isinstance(given, str) else given


class FileExists(Section):
    path: Annotated[Glob, AfterValidator(_check_matchable)]
    exists: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


ToolOrder = Annotated[list[CallPattern], Field(min_length=2)]
Behaviour = ToolUsed | list[CallPattern] | Matches | FileExists
