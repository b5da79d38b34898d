"""The `evaluation.rubrics` section: which of a workflow's documents are rated, and how."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pathspec import GitIgnoreSpec
from pydantic import BeforeValidator, NonNegativeFloat, model_validator

from orchestrator.config.document import Keys, Section, suggest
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


def _expand_short_forms(given: Any) -> Any:
    """Expand `rubrics: false` and `rubrics: {plan: false}` into full sections."""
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


RubricSections = Annotated[dict[Name, RubricSection], BeforeValidator(_expand_short_forms)]


@dataclass(frozen=True)
class Rubric:
    name: str
    globs: list[str]
    text: str
    dimensions: list[str]
    weight: float
    """The rubric's share of the score, if the run wrote the document."""
    own_template: Path | None


def require_glob(reader: Reader, keys: Keys, glob: str) -> None:
    """Refuse a glob that is not valid in a `.gitignore`."""
    try:
        GitIgnoreSpec.from_lines([glob])
    except (ValueError, re.error) as error:
        raise reader.error(keys, f"`{glob}` is not a glob as `.gitignore` takes it.") from error


def read_rubrics(
    reader: Reader, keys: Keys, sections: dict[str, RubricSection], total_weight: float
) -> list[Rubric]:
    """Return the enabled rubrics: the usual three, as changed by `sections`, and the user's."""
    rubrics = []
    for name, section in (dict.fromkeys(USUAL_GLOBS, RubricSection()) | sections).items():
        at = (*keys, name)
        if name not in USUAL_GLOBS and not (section.glob and section.template):
            problem = "a document of your own needs a `glob` and a `template`."
            raise reader.error(at, f"{problem} {suggest(name, USUAL_GLOBS)}")
        if section.enabled:
            rubrics.append(_read_rubric(reader, at, name, section, total_weight))
    return rubrics


def _read_rubric(
    reader: Reader, keys: Keys, name: str, section: RubricSection, total_weight: float
) -> Rubric:
    for glob in section.glob or ():
        require_glob(reader, (*keys, "glob"), glob)
    own = reader.path((*keys, "template"), section.template) if section.template else None
    template = own or _TEMPLATES / f"rubric-{name}.md"
    try:
        text, dimensions = _read_template(template) if reader.inputs else ("", [])
    except (OSError, ValueError) as error:
        raise reader.error((*keys, "template"), f"{template}: {error}") from error
    weight = section.weight and section.weight / total_weight
    return Rubric(name, section.glob or USUAL_GLOBS[name], text, dimensions, weight, own)


def _read_template(path: Path) -> tuple[str, list[str]]:
    """Return a rubric's text, and a dimension for each `## Heading` outside code blocks."""
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        raise ValueError(f"a rubric may have up to {MAX_TEMPLATE_BYTES:,} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise ValueError("save the file as UTF-8.") from None
    prose = re.sub(r"(?ms)^```.*?^```", "", text).replace("\xa0", " ")
    names = ["_".join(title.lower().split()) for title in _DIMENSION.findall(prose)]
    has_duplicates = len(set(names)) < len(names)
    if has_duplicates or not 1 <= len(names) <= MAX_DIMENSIONS:
        raise ValueError(f"give each of 1 to {MAX_DIMENSIONS} dimensions its own `## Heading`.")
    return text, names
