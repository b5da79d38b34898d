"""Drafts a plugin's first benchmark, which compares its commands with `direct`."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import yaml

from orchestrator.config.commands import Command, find_commands, order_commands
from orchestrator.config.fields import slug
from orchestrator.config.load import SCHEMA_FILE
from orchestrator.config.plugins import MANIFEST, locate_plugin, read_json_object
from orchestrator.config.skills import EVALS_FOLDER, SKILL_FILE
from orchestrator.errors import ConfigError
from orchestrator.templates import prompt
from sandbox.parts.inventory import DeclaredPart, plugin_parts

__all__ = ["Starter", "draft_benchmark"]

_STAGES_BEFORE_BUILD = ("explore", "specify", "clarify", "design", "plan", "tasks", "analyze")
_STAGES_AFTER_BUILD = ("test", "review")
_ACTS_UNASKED = {
    "hook": "hooks",
    "skill": "skills (if the model picks one)",
    "agent": "subagents (if the model picks one)",
    "mcp": "MCP servers",
    "lsp": "language servers",
}


@dataclass(frozen=True)
class Starter:
    name: str
    text: str
    steps: list[str]
    """For each phase, its slash command, or its name if it has none."""
    warnings: list[str]
    has_own_tasks: bool = False


def draft_benchmark(folder: Path, plugin_name: str | None) -> Starter:
    """Return a benchmark file to put in the folder of a plugin or a marketplace."""
    if (folder / SKILL_FILE).is_file() and not (folder / MANIFEST).parent.is_dir():
        return _draft_for_skill(folder.resolve())
    plugin, home, manifest, entry = _find_plugin(folder.resolve(), plugin_name)
    parts = plugin_parts(home, plugin, manifest)
    commands = find_commands(parts)
    chosen = order_commands(commands)
    phases = _phases(plugin, chosen)
    name = slug(plugin)
    text = _render(
        "starter.yaml.j2",
        name=name,
        workflow="plugin" if name.lower() == "direct" else name,
        entry=entry and str(entry.get("name")),
        phases=phases,
        unused=[f"/{plugin}:{each.name}" for each in commands if each not in chosen],
    )
    steps = [p["prompt"].split()[0] if p["prompt"][0] == "/" else p["name"] for p in phases]
    return Starter(name, text, steps, _warnings(parts, chosen))


def _draft_for_skill(folder: Path) -> Starter:
    name, evals = slug(folder.name), f"{EVALS_FOLDER}/evals.json"
    text = _render(
        "skill_starter.yaml.j2",
        name=name,
        workflow="with-skill",
        evals=evals if (folder / evals).is_file() else None,
    )
    return Starter(name, text, steps=[], warnings=[], has_own_tasks=(folder / evals).is_file())


def _render(file: str, **values: object) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["yaml"] = _yaml_scalar
    template = environment.from_string(Path(__file__).with_name(file).read_text())
    return template.render(schema=SCHEMA_FILE, **values)


def _warnings(parts: list[DeclaredPart], chosen: list[Command]) -> list[str]:
    """Return a warning for each part that cannot load, and one if no phase uses the plugin."""
    warnings = [
        f"{part.id} ({part.file.relative_to(part.root)}) will not load. {part.problem}"
        for part in parts
        if part.problem
    ]
    if not chosen:
        kinds = {part.kind for part in parts if not part.problem}
        unasked = [words for kind, words in _ACTS_UNASKED.items() if kind in kinds]
        effect = (
            f"It takes effect only through its {' and '.join(unasked)}."
            if unasked
            else "As it stands, the workflow uses nothing of it, and is the same as `direct`."
        )
        warnings.append(f"No phase sends a command of the plugin. {effect}")
    return warnings


def _find_plugin(
    folder: Path, wanted: str | None
) -> tuple[str, Path, dict[str, Any], dict[str, Any] | None]:
    """Return the plugin's name, folder and manifest, and its entry if a marketplace lists it."""
    try:
        home, entry = locate_plugin(folder, wanted)
        if not isinstance(home, Path):
            raise ValueError(f"the plugin lies in {home.url}. Clone that, and run this there.")
        own_manifest = read_json_object(home / MANIFEST)
    except (OSError, ValueError) as error:
        problem = str(error).replace("`name`", "--plugin NAME")
        raise ConfigError(f"{problem} See `bench init --help`.") from error
    manifest = (entry or {}) if own_manifest is None else own_manifest
    name = str(manifest.get("name") or home.name)
    if wanted not in (None, name) and not entry:
        raise ConfigError(f"--plugin: this folder holds `{name}`, not `{wanted}`.")
    if not re.fullmatch(r"[^\s/{]+", name):
        advice = f"Set `name` in {home / MANIFEST} to `{slug(name)}`."
        raise ConfigError(f"`{name}` cannot be part of a slash command. {advice}")
    return name, home, manifest, entry


def _phases(plugin: str, commands: list[Command]) -> list[dict[str, str]]:
    """Return a phase for each command, and one more that builds if no command does."""
    phases = [{"name": each.name, "prompt": f"/{plugin}:{each.name}"} for each in commands]
    before = sum(each.stage in _STAGES_BEFORE_BUILD for each in commands)
    after = sum(each.stage in _STAGES_AFTER_BUILD for each in commands)
    if before + after == len(commands):
        text = prompt("implement-prepared") if before else ""
        phases.insert(before, {"name": "implement", "prompt": text})
    phases[0]["prompt"] = (phases[0]["prompt"] + " {{prompt}}").strip()
    return phases


def _yaml_scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[a-z][\w.-]*", text, re.ASCII) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)
