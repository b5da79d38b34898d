"""`evaluation.rubrics`: which of a workflow's documents are rated, and on what."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, NonNegativeFloat, model_validator

from orchestrator.config.document import Keys, Section, nearest
from orchestrator.config.fields import Name, Text, Texts
from orchestrator.config.reader import Reader

__all__ = ["USUAL_GLOBS", "Rubric", "RubricSections", "read_rubrics", "require_glob"]

MAX_TEMPLATE_BYTES = 100_000
MAX_DIMENSIONS = 20

USUAL_GLOBS = {
    "spec": [
        *("spec.md", "specification.md", "prd.md", "*[-_]spec.md", "/requirements.md"),
        *("**/specs/*.md", "**/specs/**/requirements.md", "docs/plans/*-design.md"),
        *("!plan.md", "!*[-_]plan.md", "!tasks.md", "!readme.md"),
    ],
    "plan": [
        *("plan.md", "*[-_]plan.md", "**/plans/*.md", "**/specs/*/design.md"),
        *("!docs/plans/*-design.md", "!readme.md"),
    ],
    "tasks": ["/tasks.md", "/todo.md", "**/specs/**/tasks.md", "openspec/**/tasks.md"],
}

_TEMPLATES = Path(__file__).parent.parent / "prompts"
_DIMENSION = re.compile(r"^##[ \t]+(\S.*?)[ \t#]*$", re.MULTILINE)


class RubricSection(Section):
    enabled: bool = True
    glob: Texts | None = None
    template: Text | None = None
    weight: NonNegativeFloat = 0

    @model_validator(mode="after")
    def _no_weight_when_off(self) -> Self:
        if self.weight and not self.enabled:
            raise ValueError("a rubric that is turned off cannot have a weight.")
        return self


def _read_switches(given: Any) -> Any:
    """Let `false` stand for all the rubrics, or for one."""
    if isinstance(given, str | bool):
        if str(given).lower() not in ("true", "false", "yes", "no", "on", "off"):
            raise ValueError("expected `false`, or settings by document, such as {plan: false}.")
        given = dict.fromkeys(USUAL_GLOBS, given)
    if isinstance(given, dict):
        return {
            name: {"enabled": each} if isinstance(each, str | bool) else each or {}
            for name, each in given.items()
        }
    return given


RubricSections = Annotated[dict[Name, RubricSection], BeforeValidator(_read_switches)]


@dataclass(frozen=True)
class Rubric:
    name: str
    globs: list[str]
    text: str
    dimensions: list[str]
    weight: float
    """The share of the score, when the document is there."""
    own_template: Path | None


def require_glob(reader: Reader, keys: Keys, glob: str) -> None:
    from pathspec import GitIgnoreSpec  # Few files have a glob, and every command loads one.

    try:
        GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error) as error:
        raise reader.error(keys, f"`{glob}` is not a glob as `.gitignore` takes it.") from error


def read_rubrics(
    reader: Reader, keys: Keys, sections: dict[str, RubricSection], total_weight: float
) -> list[Rubric]:
    """Return the rubrics that are on: the usual three as `sections` changes them, and its own."""
    rubrics = []
    for name, section in (dict.fromkeys(USUAL_GLOBS, RubricSection()) | sections).items():
        at = (*keys, name)
        if name not in USUAL_GLOBS and not (section.glob and section.template):
            problem = "a document of your own needs a `glob` and a `template`."
            raise reader.error(at, f"{problem} {nearest(name, USUAL_GLOBS)}")
        if not section.enabled:
            continue
        for glob in section.glob or ():
            require_glob(reader, (*at, "glob"), glob)
        own = reader.path((*at, "template"), section.template) if section.template else None
        try:
            text, dimensions = (
                _read_template(own or _TEMPLATES / f"rubric-{name}.md")
                if reader.inputs
                else ("", [])
            )
        except (OSError, ValueError) as error:
            raise reader.error((*at, "template"), f"{own}: {error}") from error
        weight = section.weight and section.weight / total_weight
        globs = section.glob or USUAL_GLOBS[name]
        rubrics.append(Rubric(name, globs, text, dimensions, weight, own))
    return rubrics


def _read_template(path: Path) -> tuple[str, list[str]]:
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        raise ValueError(f"a rubric may have up to {MAX_TEMPLATE_BYTES:,} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ValueError("save the file as UTF-8.") from None
    prose = re.sub(r"(?ms)^```.*?^```", "", text).replace("\xa0", " ")
    names = ["_".join(title.lower().split()) for title in _DIMENSION.findall(prose)]
    if not 0 < len(set(names)) == len(names) <= MAX_DIMENSIONS:
        raise ValueError(f"give each of 1 to {MAX_DIMENSIONS} dimensions its own `## Heading`.")
    return text, names
