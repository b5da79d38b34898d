"""Finds the cases of `claude plugin eval`, and reads the files of one."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from orchestrator.config import syntax
from orchestrator.config.document import Document, Section
from orchestrator.config.fields import Text, Texts
from orchestrator.config.formats.graders import Grader
from orchestrator.config.plugins import MANIFEST
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE
from orchestrator.errors import ConfigError
from sandbox.parts.inventory import as_object, read_object

__all__ = ["Case", "case_folders", "evals_folder", "find_home", "read_case", "root_of_cases"]

_CASE_FILES = ("case.yaml", "prompt.md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_UNSUPPORTED_KEYS = ("history_file", "add_dirs")
_BODY_KEYS = {"regex": "pattern", "llm": "criteria", "baseline": "criteria"}
"""The key that the body of a grader's file stands for. Any other body is a remark."""


class Case(Section):
    """The keys of case.yaml, with those of `execution` and `context`, and those of prompt.md."""

    schema_version: Any = None
    description: Any = None
    expected_outcome: Any = None
    name: Text | None = None
    tags: Texts = Field(default_factory=list)
    plugins: Texts = Field(default_factory=list)
    runs: PositiveInt = 3
    prompt: Text | None = None
    model: Text | None = None
    max_turns: PositiveInt = 10
    timeout_seconds: PositiveFloat = 300
    append_system_prompt: str | None = None
    allowed_tools: Texts | None = None
    env: dict[str, str] = Field(default_factory=dict)
    scaffold_script: Text | None = None
    graders: list[Grader] = Field(default_factory=list)


def case_folders(path: Path) -> list[Path]:
    """Return the case that a file belongs to, or the cases in a folder or in a plugin's evals."""
    if not path.is_dir():
        return [path.parent] if path.name in _CASE_FILES else []
    top = evals_folder(path) if _is_plugin_or_skill(path) else path
    found = {file.parent for name in _CASE_FILES for file in top.rglob(name)}
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))


def find_home(case: Path) -> Path | None:
    """Return the plugin or skill that a case lies in."""
    return next(filter(_is_plugin_or_skill, case.parents), None)


def evals_folder(home: Path) -> Path:
    """Return where a plugin or skill keeps its cases. A plugin's manifest may move them."""
    moved = as_object(read_object(home / MANIFEST).get("experimental")).get("evals")
    return home / (moved if isinstance(moved, str) else EVALS_FOLDER)


def root_of_cases(case: Path) -> Path:
    """Return the folder that holds a case, the cases beside it and the mocks that they share."""
    home = find_home(case)
    if home and case.is_relative_to(declared := evals_folder(home).resolve()) and declared != home:
        return declared
    inside = (each for each in case.parents if not (home and home.is_relative_to(each)))
    return next((each for each in inside if each.name == EVALS_FOLDER), case)


def read_case(folder: Path, warnings: list[str]) -> Case:
    """Return a case from all its files. Raises `ValueError` with what cannot be honoured."""
    if (folder / "case.yml").exists():
        raise ValueError("case.yml would not be read. Name it case.yaml.")
    if any((each / "mocks").is_dir() for each in (folder, root_of_cases(folder))):
        raise ValueError("bench does not support MCP mocks (mocks/).")
    case = Case()
    if (file := folder / "case.yaml").is_file():
        case = _read_case_file(file, warnings)
    if (file := folder / "prompt.md").is_file():
        front, body = _read_markdown(file)
        given = _validate(front, front.data | ({"prompt": body} if body else {}), None)
        case = case.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})
    case.graders = [*case.graders, *_read_graders(folder / "graders", warnings)]
    if not case.prompt:
        raise ValueError("a case needs a prompt, in prompt.md or as `execution.prompt`.")
    if not case.graders:
        raise ValueError("a case needs a grader, in graders/ or under `graders`.")
    return case


def _is_plugin_or_skill(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / SKILL_FILE).is_file()


def _read_case_file(file: Path, warnings: list[str]) -> Case:
    document = Document(file)
    warnings += document.warnings
    keys = dict(_mapping(document.data, file))
    origins: dict[Any, Any] = {(key,): (key,) for key in keys}
    for section in ("execution", "context"):
        inner = _mapping(keys.pop(section, None) or {}, file)
        origins |= {(key,): (section, key) for key in inner}
        keys |= inner
    for key in sorted(keys.keys() - {*Case.model_fields, *_UNSUPPORTED_KEYS}):
        warnings.append(document.locate(origins[key,], f"`{key}` has no effect here."))
        del keys[key]
    return _validate(document, keys, origins)


def _validate(document: Document, keys: dict[str, Any], origins: Any) -> Case:
    if unsupported := [f"`{key}`" for key in _UNSUPPORTED_KEYS if keys.get(key)]:
        raise ValueError(f"bench does not support {', '.join(unsupported)}.")
    supported = {key: value for key, value in keys.items() if key not in _UNSUPPORTED_KEYS}
    return document.translated(supported, origins).validate(Case)


def _read_graders(folder: Path, warnings: list[str]) -> list[Grader]:
    graders = []
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix != ".md" or file.name.lower() == "readme.md":
            warnings.append(f"{file}: this is not read as a grader.")
            continue
        front, body = _read_markdown(file)
        warnings += front.warnings
        if not front.data:
            warnings.append(f"{file}: it has no front matter, so it is read as an `llm` grader.")
        keys = front.data or {"type": "llm"}
        body_key = _BODY_KEYS.get(str(keys.get("type")).lower())
        defaults = {"name": file.stem} | ({body_key: body} if body_key and body else {})
        graders.append(front.with_data(defaults | keys).validate(Grader))
    return graders


def _read_markdown(file: Path) -> tuple[Document, str]:
    """Return a file's front matter, with the file's own line numbers, and its body."""
    text = syntax.read_text(file)
    block = _FRONT_MATTER.match(text)
    if not block and re.match(r"\s*---[ \t]*\n\w+:", text):
        raise ConfigError(f"{file}: its front matter has no end. Close it with a line of `---`.")
    lines_before = "\n" * text.count("\n", 0, block.start(1)) if block else ""
    front = block[1] if block and block[1].strip() else "{}"
    document = Document(file, content=f"{lines_before}{front}".encode())
    _mapping(document.data, file)
    return document, text[block.end() if block else 0 :].strip()


def _mapping(data: Any, file: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise ConfigError(f"{file}: expected keys with values.")
    return data
