"""skill-creator's evals.json: prompts for one skill, each with statements for a judge to check."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Field, model_validator

from orchestrator.config.document import Document, Keys
from orchestrator.config.fields import Text, Texts, slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.evals import (
    eval_benchmark,
    find_skill,
    hidden_folder,
    require_skill,
)
from orchestrator.config.formats.foreign import ForeignSection, validate_foreign
from orchestrator.config.reader import Reader

__all__ = ["SkillEvalsFormat"]

_USES_THE_SKILL = re.compile(
    r"\bskill (is|was|gets|should be|must be) (invoked|triggered|activated|loaded|used|called)"
    r"|\bskill (fire|trigger|activate)[sd]?\b"
    r"|\b(invoke|trigger|activate|load|use|call)(s|e?d)? the (\S+ )?skill\b(?!')",
    re.IGNORECASE,
)


class Expectation(ForeignSection):
    text: Text
    id: Text | None = None
    trap: Any = None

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
        "prompt": prompt,
        "tags": [*case.tags, *filter(None, [case.name])],
        "files": files,
        "evaluation": {"criteria": criteria, "hidden": hidden_folder(reader.document.path)},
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
    statements = [each.text for each in (*case.expectations, *case.assertions)]
    if not statements and case.expected_output.strip():
        statements = [f"The result is as described here: {case.expected_output}"]
    if not statements:
        reader.warn(keys, "there are no `expectations`, so its runs have metrics and no score.")
    criteria = []
    for number, text in enumerate(statements, 1):
        is_one_sided = bool(_USES_THE_SKILL.search(text))
        if is_one_sided:
            reader.warn(keys, f"only a run with the skill can meet `{text}`, so it has no weight.")
        criteria.append(
            {
                "name": f"{task_id}.{number}",
                "weight": 0 if is_one_sided else 1,
                "description": text,
                "reads": ["change", "answer", "transcript"],
                "pass_fail": True,
            }
        )
    return criteria
