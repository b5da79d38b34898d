"""The first benchmark of a plugin: its commands as a workflow, against `direct`."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2
import yaml

from orchestrator.config.commands import Command, find_commands, order_commands
from orchestrator.config.fields import slug
from orchestrator.config.load import SCHEMA_FILE
from orchestrator.config.plugins import locate
from orchestrator.errors import ConfigError
from orchestrator.templates import prompt

__all__ = ["Starter", "draft_benchmark"]

_PREPARING = ("explore", "specify", "clarify", "design", "plan", "tasks", "analyze")
_CHECKING = ("test", "review")


@dataclass(frozen=True)
class Starter:
    name: str
    text: str
    steps: list[str]
    """What each phase sends, in a word."""


def draft_benchmark(folder: Path, plugin_name: str | None) -> Starter:
    """Return a benchmark file to put in the folder of a plugin or a marketplace."""
    folder = folder.resolve()
    try:
        home, entry = locate(folder, plugin_name)
        if not isinstance(home, Path):
            raise ValueError(f"the plugin lies in {home.url}. Clone that, and run this there.")
        own = home / ".claude-plugin/plugin.json"
        manifest = json.loads(own.read_bytes()) if own.is_file() else entry or {}
        if not isinstance(manifest, dict):
            raise ValueError(f"{own} must hold a JSON object.")
    except (OSError, ValueError) as error:
        advice = "Run this in a plugin's folder, or see `bench init --help`."
        problem = str(error).replace("`name`", "--plugin NAME")
        raise ConfigError(
            f"{problem} {advice}" if "not a plugin" in problem else problem
        ) from error
    plugin = str(manifest.get("name") or home.name)
    if plugin_name not in (None, plugin) and not entry:
        raise ConfigError(f"--plugin: this folder holds `{plugin}`, not `{plugin_name}`.")
    if not re.fullmatch(r"[^\s/{]+", plugin):
        advice = f"Set `name` in {own} to `{slug(plugin)}`."
        raise ConfigError(f"`{plugin}` cannot be part of a slash command. {advice}")
    commands = find_commands(home, manifest)
    chosen = order_commands(commands)
    phases = _phases(plugin, chosen)
    name = slug(plugin)
    template = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    template.filters["yaml"] = _scalar
    text = template.from_string(Path(__file__).with_name("starter.yaml.j2").read_text()).render(
        schema=SCHEMA_FILE,
        name=name,
        workflow="plugin" if name.lower() == "direct" else name,
        version=slug(str(manifest.get("version") or "1.0.0")),
        entry=entry and str(entry.get("name")),
        phases=phases,
        unused=[f"/{plugin}:{each.name}" for each in commands if each not in chosen],
    )
    steps = [p["prompt"].split()[0] if p["prompt"][0] == "/" else p["name"] for p in phases]
    return Starter(name, text, steps)


def _phases(plugin: str, commands: list[Command]) -> list[dict[str, str]]:
    phases = [{"name": each.name, "prompt": f"/{plugin}:{each.name}"} for each in commands]
    stages = [each.stage for each in commands]
    if all(stage in (*_PREPARING, *_CHECKING) for stage in stages):  # None of them builds.
        at = sum(stage in _PREPARING for stage in stages)
        text = prompt("implement-prepared") if at else ""
        phases.insert(at, {"name": "implement", "prompt": text})
    phases[0]["prompt"] = f"{phases[0]['prompt']} {{{{prompt}}}}".strip()
    return phases


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[a-z][\w.-]*", text, re.ASCII) and yaml.safe_load(text) == text
    return text if plain else json.dumps(text, ensure_ascii=False)
