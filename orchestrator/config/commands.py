"""Finds a plugin's slash commands, and suggests an order for them in `bench init`'s draft."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

__all__ = ["Command", "find_commands", "order_commands"]

# The stages of a workflow in their usual order, each with the words that suggest it.
_STAGES = {
    "explore": "brainstorm(ing)?|ideate|explore|research|discover|investigate",
    "specify": "specify|specs?|specification|requirements?|prd|propose|proposal",
    "clarify": "clarify",
    "design": "design|architect|architecture",
    "plan": "plans?|planning",
    "tasks": "tasks|breakdown|decompose",
    "analyze": "analy[sz]e|validate",
    "implement": "impl|implement(ation)?|execut(e|ing)|build|apply|develop|dev|code|work",
    "test": "tests?|verify|verification",
    "review": "review",
}
# If a name suggests two stages, as `execute-plan` and `code-review` do, the first of these wins.
_PRECEDENCE = ("review", "test", "analyze", "implement", "tasks", "clarify", "plan", "design")
_HOUSEKEEPING = re.compile(
    r"\b(help|readme|status|list|show|init|setup|install|config(ure)?|cancel|clean(up)?|reset"
    r"|commit|push|deploy|release|publish|archive|receiving|driven)\b"
)


@dataclass(frozen=True)
class Command:
    name: str
    """The name without the plugin's prefix, such as `git:commit`."""
    is_skill: bool = False

    @property
    def stage(self) -> str | None:
        """The stage of a workflow that the name suggests."""
        words = self.name.lower().replace("_", "-")
        if _HOUSEKEEPING.search(words):
            return None
        for part in (words.rpartition(":")[2], words):
            for stage in (*_PRECEDENCE, *_STAGES):
                if re.search(rf"\b({_STAGES[stage]})\b", part):
                    return stage
        return None


def find_commands(folder: Path, manifest: Mapping[str, Any]) -> list[Command]:
    """Return the slash commands that Claude Code offers for the plugin in `folder`."""
    found: list[tuple[Command, Path | None]] = []
    # A manifest's `commands` replace the usual folder, and its `skills` add to it.
    commands = manifest.get("commands") or "commands"
    if isinstance(commands, dict):
        found += [(Command(name), None) for name in commands]
    for place in _existing_paths(folder, commands):
        found += _commands_in(place) if place.is_dir() else [(Command(place.stem), place)]
    for place in _existing_paths(folder, "skills") + _existing_paths(
        folder, manifest.get("skills")
    ):
        files = [*place.glob("SKILL.md")] or place.glob("*/SKILL.md")
        found += [(Command(file.parent.name, is_skill=True), file) for file in files]
    usable = {
        command.name: command
        for command, file in reversed(found)
        if re.fullmatch(r"[\w.:-]+", command.name) and (file is None or _is_invocable(file))
    }
    return [usable[name] for name in sorted(usable)]


def order_commands(commands: list[Command]) -> list[Command]:
    """Choose the commands that make up a workflow, and put them in order."""
    numbered = {}
    for command in commands:
        if number := re.match(r"\d+", command.name.rpartition(":")[2]):
            numbered[command] = int(number[0])
    if len(numbered) > 1:
        return sorted(numbered, key=numbered.__getitem__)
    by_stage: dict[str | None, Command] = {}
    for command in sorted(commands, key=lambda each: (each.is_skill, len(each.name))):
        by_stage.setdefault(command.stage, command)
    if staged := [by_stage[stage] for stage in _STAGES if stage in by_stage]:
        return staged
    # Claude Code uses a skill by itself, but a command does nothing unless a phase sends it.
    return [c for c in commands if not c.is_skill and not _HOUSEKEEPING.search(c.name.lower())][:1]


def _existing_paths(folder: Path, paths: Any) -> list[Path]:
    """Return those of a manifest's paths that exist inside the plugin's folder."""
    listed = paths if isinstance(paths, list) else [paths]
    inside = [p for p in listed if isinstance(p, str) and not re.search(r"^/|\.\.|\0", p)]
    return [folder / each for each in inside if (folder / each).exists()]


def _commands_in(top: Path) -> Iterator[tuple[Command, Path]]:
    for name, folders, files in os.walk(top):
        here = Path(name)
        above = here.relative_to(top).parts
        if above and "SKILL.md" in files:
            folders.clear()
            yield Command(":".join(above), is_skill=True), here / "SKILL.md"
        else:
            for file in (here / each for each in files if each.endswith(".md")):
                yield Command(":".join([*above, file.stem])), file


def _is_invocable(file: Path) -> bool:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return False
    front_matter = re.match(r"---\n(.*?\n)---", text, re.DOTALL)
    if not front_matter:
        return True
    return not re.search(r"^user-invocable:\s*['\"]?false", front_matter[1], re.MULTILINE)
