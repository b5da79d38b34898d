"""The cases of `claude plugin eval`: a folder for each, with a prompt and graders."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.config import syntax
from orchestrator.config.document import Document
from orchestrator.config.fields import slug
from orchestrator.config.formats.base import Source
from orchestrator.config.formats.eval_cases import (
    Case,
    case_folders,
    evals_folder,
    find_home,
    read_case,
    root_of_cases,
)
from orchestrator.config.formats.evals import eval_benchmark, prompt_keys
from orchestrator.config.formats.graders import as_criterion
from orchestrator.config.plugins import MANIFEST
from orchestrator.config.schema import TaskSection
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE
from orchestrator.errors import ConfigError
from sandbox.parts.inventory import read_object

__all__ = ["PluginEvalsFormat"]

_ALL_EVALS = [f"/{EVALS_FOLDER}/", f"/skills/*/{EVALS_FOLDER}/"]
_RUN_THE_OTHERS = (
    "To run the other cases, name their folders under `tasks` in a benchmark file. A pattern such"
    " as evals/review-* names several."
)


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
        return bool(case_folders(source.path)) and not is_benchmark

    def read(self, source: Source) -> Document:
        """Make each case a task, to be run without and with the plugin."""
        cases, problems = [], []
        folders = case_folders(source.path)
        for folder in folders:
            try:
                cases.append(_translate_case(folder.resolve(), source))
            except ConfigError as error:
                problems.append(str(error))
            except ValueError as error:
                problems.append(f"{folder}: {error}")
        if problems and (source.inputs or not cases):
            advice = [_RUN_THE_OTHERS] if cases else []
            raise ConfigError("\n".join([*problems, *advice]))
        tasks = [each.task for each in cases]
        if source.is_imported:
            if any(each.case.model for each in cases):
                source.warnings.append(f"{source.path}: the workflows choose the `model` here.")
            data = eval_benchmark(source.path.name, tasks)
        else:
            data = _benchmark(source, cases, tasks)
        # The document's path is hidden from the Worker, so it must not be the whole plugin.
        path = Path(os.path.commonpath(folders))
        return Document(path, content=b"{}").translated(data, {})


def _benchmark(
    source: Source, cases: list[_ReadCase], tasks: list[dict[str, Any]]
) -> dict[str, Any]:
    plugins, model = cases[0].plugins, cases[0].case.model
    system_prompt = _shared_system_prompt(source, cases)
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
    return data | {"runs": max(runs), "defaults": {"model": model, "system_prompt": system_prompt}}


def _shared_system_prompt(source: Source, cases: list[_ReadCase]) -> str | None:
    first, *others = {each.case.append_system_prompt or None for each in cases}
    if others:
        raise ConfigError(
            f"{source.path}: the cases differ in `append_system_prompt`. Run them one at a time."
        )
    return first


def _is_benchmark_file(source: Source) -> bool:
    data = source.reader.document.data
    return isinstance(data, dict) and "workflows" in data


def _translate_case(folder: Path, source: Source) -> _ReadCase:
    case, home = read_case(folder, source.warnings), find_home(folder)
    if case.append_system_prompt and source.is_imported:
        raise ValueError(
            "under `tasks`, bench does not support `append_system_prompt`. Move it to `defaults`,"
            " as `system_prompt`."
        )
    plugins = tuple((folder / each).resolve() for each in case.plugins)
    if home and not plugins:
        plugins = (home,)
    criteria = [as_criterion(each, _own_names(plugins)) for each in case.graders]
    if not any(each["weight"] for each in criteria):
        text = "its graders are all observations, so its runs have rates and no score."
        source.warnings.append(f"{folder}: {text}")
    # A case may lie elsewhere than the plugin's other evals, whose answers may be the same.
    others = [each for each in map(evals_folder, plugins) if each.is_dir() and each not in plugins]
    task = {
        "id": slug(case.name or folder.name),
        **prompt_keys(case.prompt or ""),
        **case.model_dump(include={"tags", "max_turns", "timeout_seconds"}),
        "allowed_tools": case.allowed_tools or None,
        "setup": _scaffold(folder, case.scaffold_script) if case.scaffold_script else [],
        "commit_setup": not case.scaffold_script,
        "sandbox": {"env": case.env} if case.env else None,
        "evaluation": {
            "criteria": criteria,
            "hidden": [*map(str, [root_of_cases(folder), *others])],
        },
    }
    Document(folder, content=b"{}").translated(task, None).validate(TaskSection)
    return _ReadCase(case, task, plugins)


def _name_of(plugin: Path) -> str:
    return str(read_object(plugin / MANIFEST).get("name") or plugin.name)


def _own_names(plugins: tuple[Path, ...]) -> list[str]:
    """Return the names of the plugins and of their subagents."""
    agents = [file.stem for each in plugins for file in each.glob("agents/**/*.md")]
    return [*map(_name_of, plugins), *agents]


def _scaffold(folder: Path, name: str) -> list[str]:
    """Return the command that runs a case's script, without the rest of the case's folder."""
    if not (folder / name).is_file():
        raise ValueError(f"the `scaffold_script` {name} does not exist.")
    script = syntax.read_text(folder / name)
    if re.search(r"BASH_SOURCE|dirname\W+\$\{?0|\$\{0%", script):
        raise ValueError("bench does not support a `scaffold_script` that reads files beside it.")
    return [shlex.join(["bash", "-c", script])]
