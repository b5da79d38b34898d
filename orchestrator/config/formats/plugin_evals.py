"""The cases of `claude plugin eval`: a folder for each, with a prompt and graders."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from orchestrator.config import syntax
from orchestrator.config.document import Document, Section
from orchestrator.config.fields import Text, Texts, slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.evals import eval_benchmark
from orchestrator.config.formats.graders import Grader, as_criterion
from orchestrator.config.plugins import MANIFEST
from orchestrator.config.schema import TaskSection
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE
from orchestrator.errors import ConfigError
from sandbox.parts.inventory import read_object

__all__ = ["PluginEvalsFormat"]

_CASE_FILES = ("case.yaml", "prompt.md")
_ALL_EVALS = [f"/{EVALS_FOLDER}/", f"/skills/*/{EVALS_FOLDER}/"]
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_UNSUPPORTED_KEYS = ("append_system_prompt", "history_file", "add_dirs")
# bench commits what set-up leaves, which would hide the very changes that such a case is about.
_REQUIRE_COMMITTED = (
    'if git rev-parse -q --verify HEAD >/dev/null && [ -n "$(git status --porcelain)" ]; then'
    " echo 'bench does not support a scaffold_script that leaves uncommitted changes.'; exit 1; fi"
)


class Case(Section):
    """The keys of case.yaml, with those of `execution` and `context`, and those of prompt.md."""

    schema_version: Any = None
    description: Any = None
    expected_outcome: Any = None
    name: Text | None = None
    tags: Texts = Field(default_factory=list)
    plugins: Texts = Field(default_factory=list)
    runs: PositiveInt = 3
    prompt: Text
    model: Text | None = None
    max_turns: PositiveInt = 10
    timeout_seconds: PositiveFloat = 300
    allowed_tools: Texts | None = None
    env: dict[str, str] = Field(default_factory=dict)
    scaffold_script: Text | None = None
    graders: list[Grader] = Field(min_length=1)


@dataclass(frozen=True)
class _ReadCase:
    case: Case
    task: dict[str, Any]
    plugins: tuple[Path, ...]


class PluginEvalsFormat:
    marker = "case.yaml"
    schema = None

    def matches(self, source: Source) -> bool:
        is_benchmark = source.path.name == self.marker and _is_benchmark_file(source)
        return bool(_case_folders(source.path)) and not is_benchmark

    def read(self, source: Source) -> Document:
        """Make each case a task, to be run without and with the plugin."""
        cases, problems = [], []
        for folder in _case_folders(source.path):
            try:
                cases.append(_read_case(folder.resolve(), source.warnings))
            except ConfigError as error:
                problems.append(str(error))
            except ValueError as error:
                problems.append(f"{folder}: {error}")
        if problems and (source.inputs or not cases):
            advice = ["List the other cases' folders under `tasks`, to run those."] if cases else []
            raise ConfigError("\n".join([*problems, *advice]))
        tasks = [each.task for each in cases]
        if source.is_imported:
            if any(each.case.model for each in cases):
                source.warnings.append(f"{source.path}: the workflows choose the `model` here.")
            data = eval_benchmark(source.path.name, tasks)
        else:
            data = _benchmark(source, cases, tasks)
        # The document's path is hidden from the Worker, so it must not be the whole plugin.
        path = Path(os.path.commonpath(_case_folders(source.path)))
        return Document(path, content=b"{}").translated(data, {})


def _benchmark(
    source: Source, cases: list[_ReadCase], tasks: list[dict[str, Any]]
) -> dict[str, Any]:
    plugins, model = cases[0].plugins, cases[0].case.model
    advice = "Name them under `tasks` in a benchmark file, whose workflows decide that."
    if any((each.plugins, each.case.model) != (plugins, model) for each in cases):
        raise ConfigError(f"{source.path}: the cases differ in `plugins` or `model`. {advice}")
    if not plugins:
        raise ConfigError(f"{source.path}: the cases lie in no plugin or skill. {advice}")
    runs = {each.case.runs for each in cases}
    if len(runs) > 1:
        source.warnings.append(f"{source.path}: `runs` differs, so each case gets {max(runs)}.")
    is_bare_skill = (plugins[0] / SKILL_FILE).is_file() and not (plugins[0] / MANIFEST).is_file()
    sources = [{"path": str(each), "ignore": _ALL_EVALS} for each in plugins]
    added = {"skills" if is_bare_skill else "plugins": sources}
    data = eval_benchmark(_name_of(plugins[0]), tasks, **added)
    return data | {"runs": max(runs), "defaults": {"model": model}}


def _is_benchmark_file(source: Source) -> bool:
    data = source.reader.document.data
    return isinstance(data, dict) and "workflows" in data


def _case_folders(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path.parent] if path.name in _CASE_FILES else []
    found = {file.parent for name in _CASE_FILES for file in path.rglob(name)}
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))


def _read_case(folder: Path, warnings: list[str]) -> _ReadCase:
    keys = _case_keys(folder, warnings)
    home = next((each for each in folder.parents if _is_plugin_or_skill(each)), None)
    root = next((each for each in folder.parents if each.name == EVALS_FOLDER), folder)
    _refuse_unsupported(keys, [folder, root])
    document = Document(folder, content=b"{}")
    case = document.translated(keys, None).validate(Case)
    plugins = tuple((folder / each).resolve() for each in case.plugins)
    if home and not plugins:
        plugins = (home,)
    criteria = [as_criterion(each, _own_names(plugins)) for each in case.graders]
    task = {
        "id": slug(case.name or folder.name),
        **case.model_dump(include={"prompt", "tags", "max_turns", "timeout_seconds"}),
        "allowed_tools": case.allowed_tools or None,
        "setup": _scaffold(folder, case.scaffold_script) if case.scaffold_script else [],
        "sandbox": {"env": case.env} if case.env else None,
        "evaluation": {"criteria": criteria, "hidden": [str(root)]},
    }
    document.translated(task, None).validate(TaskSection)
    return _ReadCase(case, task, plugins)


def _refuse_unsupported(keys: dict[str, Any], folders: list[Path]) -> None:
    """Refuse what bench cannot honour. Such a key that is empty is taken out of `keys`."""
    unsupported = [f"`{key}`" for key in _UNSUPPORTED_KEYS if keys.pop(key, None)]
    if any((folder / "mocks").is_dir() for folder in folders):
        unsupported.append("MCP mocks (mocks/)")
    if unsupported:
        raise ValueError(f"bench does not support {', '.join(unsupported)}.")


def _name_of(plugin: Path) -> str:
    return str(read_object(plugin / MANIFEST).get("name") or plugin.name)


def _own_names(plugins: tuple[Path, ...]) -> list[str]:
    """Return the names of the plugins and of their subagents."""
    agents = [file.stem for each in plugins for file in each.glob("agents/**/*.md")]
    return [*map(_name_of, plugins), *agents]


def _is_plugin_or_skill(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / SKILL_FILE).is_file()


def _case_keys(folder: Path, warnings: list[str]) -> dict[str, Any]:
    """Return a case's keys from all its files, on one level."""
    keys: dict[str, Any] = {}
    if (file := folder / "case.yaml").is_file():
        keys = _mapping(Document(file).data, file)
        for section in ("execution", "context"):
            keys |= _mapping(keys.pop(section, None) or {}, file)
        for key in sorted(keys.keys() - {*Case.model_fields, *_UNSUPPORTED_KEYS}):
            warnings.append(f"{file}: `{key}` has no effect here.")
            del keys[key]
    if (file := folder / "prompt.md").is_file():
        front, body = _read_markdown(file)
        keys |= front | ({"prompt": body} if body else {})
    graders = keys.get("graders") or []
    if not isinstance(graders, list):
        raise ValueError("`graders` must be a list.")
    for file in sorted(folder.glob("graders/*.md")):
        front, body = _read_markdown(file)
        if not front:
            warnings.append(f"{file}: it has no front matter, so it is read as an `llm` grader.")
            front = {"type": "llm"}
        text = {"pattern" if front.get("type") == "regex" else "criteria": body} if body else {}
        graders.append({"name": file.stem} | text | front)
    return keys | {"graders": graders}


def _read_markdown(file: Path) -> tuple[dict[str, Any], str]:
    """Return a file's front matter and its body."""
    text = syntax.read_text(file)
    block = _FRONT_MATTER.match(text)
    if not block:
        return {}, text.strip()
    front = Document(file, content=f"\n{block[1].strip() or '{}'}".encode()).data
    return _mapping(front, file), text[block.end() :].strip()


def _mapping(data: Any, file: Path) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise ConfigError(f"{file}: expected keys with values.")
    return data


def _scaffold(folder: Path, name: str) -> list[str]:
    """Return the commands that run a case's script, without the rest of the case's folder."""
    if not (folder / name).is_file():
        raise ValueError(f"the `scaffold_script` {name} does not exist.")
    script = syntax.read_text(folder / name)
    if re.search(r"BASH_SOURCE|dirname\W+\$\{?0|\$\{0%", script):
        raise ValueError("bench does not support a `scaffold_script` that reads files beside it.")
    return [shlex.join(["bash", "-c", script]), _REQUIRE_COMMITTED]
