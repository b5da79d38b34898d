"""skill-creator's evals.json: prompts for one skill, each with statements for a judge to check."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field, NonNegativeFloat, model_validator

from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Text, Texts, slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.evals import (
    eval_benchmark,
    find_skill,
    hidden_folders,
    prompt_keys,
    require_skill,
)
from orchestrator.config.formats.foreign import ForeignSection, validate_foreign
from orchestrator.config.reader import Reader

__all__ = ["SkillEvalsFormat"]

_NEEDS_THE_SKILL = re.compile(
    # The skill fired.
    r"\bskill (is|was|gets|should be|must be)"
    r" (invoked|triggered|activated|loaded|used|called|selected|chosen)"
    r"|\bskill (should |must )?(fire|trigger|activate)[sd]?\b"
    r"|\b(invok|trigger|activat|load|us|call|read)(e?s|e?d|e|ing)? the (\S+ )?skill\b(?!')"
    r"|^triggers? on\b.*\bphrasing"
    # The answer draws on its text, or points to other skills, of which the control has none.
    r"|\b(from|per|in) the skill\b(?! folder)|\bthe skill's\b"
    r"|\b(references?|defers? to)\b.{0,50}\bskills?\b",
    re.IGNORECASE,
)
_NAME_CHARACTERS = 70


class Expectation(ForeignSection):
    text: Text
    id: Text | None = None
    trap: Any = None
    kind: Any = None
    weight: NonNegativeFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


class SkillEval(ForeignSection):
    id: Text | None = None
    name: Text | None = None
    description: Any = None
    trap: Any = None
    prompt: Text | None = None
    task: Text | None = None
    expected_output: str = ""
    files: Texts = Field(default_factory=list)
    tags: Texts = Field(default_factory=list)
    expectations: list[Expectation] = Field(default_factory=list)
    assertions: list[Expectation] = Field(default_factory=list)


class SkillEvalsFile(ForeignSection):
    skill_name: Text | None = None
    evals: list[SkillEval] = Field(min_length=1)


class SkillEvalsFormat:
    marker = "evals"
    schema = SkillEvalsFile

    def matches(self, source: Source) -> bool:
        return source.has_key(self.marker) or source.lists("prompt") or source.lists("task")

    def read(self, source: Source) -> Document:
        """Make each eval a task, to be run without and with the skill."""
        reader = source.keyed_reader(self.marker)
        file = validate_foreign(reader, SkillEvalsFile)
        if source.is_imported:  # The skill's folder is then only where input files are looked for.
            skill = find_skill(source.path, file.skill_name) or source.path.resolve().parent.parent
        else:
            skill = require_skill(source, file.skill_name)
        tasks = [_task(reader, ("evals", i), each, skill) for i, each in enumerate(file.evals)]
        data = eval_benchmark(skill.name, tasks, skills=[str(skill)])
        written: Keys = ("evals",) if source.has_key(self.marker) else ()
        origins: dict[Keys, Keys] = {("tasks",): written}
        return reader.document.translated(data, origins)


def _task(reader: Reader, keys: Keys, case: SkillEval, skill: Path) -> dict[str, Any]:
    prompt = case.prompt or case.task
    if not prompt:
        raise reader.error(keys, "an eval needs a `prompt`.")
    files = _input_files(reader, (*keys, "files"), case.files, prompt, skill)
    if unnamed := [name for name in files if name not in prompt]:
        prompt += f"\n\nInput files: {', '.join(unnamed)}"
    task_id = slug(f"eval-{case.id or int(keys[-1]) + 1}")
    criteria = _criteria(reader, keys, case, task_id)
    return {
        "id": task_id,
        **prompt_keys(prompt),
        "tags": [*case.tags, *filter(None, [case.name])],
        "files": files,
        "evaluation": {"criteria": criteria, "hidden": hidden_folders(reader.document.path, skill)},
    }


def _input_files(
    reader: Reader, keys: Keys, listed: list[str], prompt: str, skill: Path
) -> dict[str, str]:
    """Return each input by its place in the workspace: as the prompt has it, or its bare name."""
    own = reader.document.path.resolve()
    names = [PurePosixPath(each).name for each in listed]
    files = {}
    for i, (written, name) in enumerate(zip(listed, names, strict=True)):
        places = [(folder / written).resolve() for folder in (skill, own.parent, own.parent.parent)]
        path = next((each for each in places if each.exists()), places[0])
        is_inside = path.is_relative_to(skill) or path.is_relative_to(own.parent.parent)
        if own.is_relative_to(path) or not is_inside:
            problem = f"`{written}` holds the evals, or lies outside the skill. Name another input."
            raise reader.error((*keys, i), problem)
        files[written if written in prompt or names.count(name) > 1 else name] = str(path)
    return files


def _criteria(reader: Reader, keys: Keys, case: SkillEval, task_id: str) -> list[dict[str, Any]]:
    statements = [*case.expectations, *case.assertions]
    if not statements and case.expected_output.strip():
        text = f"The result is as described here: {case.expected_output}"
        statements = [Expectation(text=text, weight=1)]
    if not statements:
        reader.warn(keys, "there are no `expectations`, so its runs have metrics and no score.")
    return [
        {
            "name": textwrap.shorten(
                f"{task_id}.{number} {each.text}", _NAME_CHARACTERS, placeholder="..."
            ),
            "weight": _weight(reader, keys, each),
            "description": each.text,
            "reads": ["change", "answer", "transcript"],
            "pass_fail": True,
        }
        for number, each in enumerate(statements, 1)
    ]


def _weight(reader: Reader, keys: Keys, statement: Expectation) -> float:
    if statement.weight is not None:
        return statement.weight
    if statement.kind != "triggering" and not _NEEDS_THE_SKILL.search(statement.text):
        return 1
    reader.warn(
        keys,
        f"`{statement.text}` seems to need the skill, so it is an observation. To score it, give"
        " it a `weight`.",
    )
    return 0
