"""A plugin's slash commands, and a guess at the order in which a person would give them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

__all__ = ["Command", "find_commands", "order_commands"]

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
# In `execute-plan`, `code-review` and `spec-tasks`, these words say what is done.
_PRECEDENCE = ("review", "test", "analyze", "implement", "tasks", "clarify", "plan", "design")
_ASIDE = re.compile(
    r"\b(help|readme|status|list|show|init|setup|install|config(ure)?|cancel|clean(up)?|reset"
    r"|commit|push|deploy|release|publish|archive|receiving|driven)\b"
)


@dataclass(frozen=True)
class Command:
    name: str
    """Without the plugin's name, such as `git:commit`."""
    is_skill: bool = False

    @property
    def stage(self) -> str | None:
        """The step of a workflow that the name suggests."""
        words = self.name.lower().replace("_", "-")
        if _ASIDE.search(words):
            return None
        for part in (words.rpartition(":")[2], words):
            for stage in (*_PRECEDENCE, *_STAGES):
                if re.search(rf"\b({_STAGES[stage]})\b", part):
                    return stage
        return None


def find_commands(folder: Path, manifest: Mapping[str, Any]) -> list[Command]:
    """Return what Claude Code offers as slash commands of the plugin in `folder`."""
    found: list[tuple[Command, Path | None]] = []
    # A manifest's `commands` replace the usual folder, and its `skills` add to it.
    commands = manifest.get("commands") or "commands"
    if isinstance(commands, dict):
        found += [(Command(name), None) for name in commands]
    for place in _places(folder, commands):
        found += _commands_in(place) if place.is_dir() else [(Command(place.stem), place)]
    for place in _places(folder, "skills") + _places(folder, manifest.get("skills")):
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
    numbers = {c: re.match(r"\d+", c.name.rpartition(":")[2]) for c in commands}
    numbered = {command: int(match[0]) for command, match in numbers.items() if match}
    if len(numbered) > 1:
        return sorted(numbered, key=numbered.__getitem__)
    plainest_first = sorted(commands, key=lambda each: (each.is_skill, len(each.name)))
    staged = [next((c for c in plainest_first if c.stage == stage), None) for stage in _STAGES]
    # Skills that fit no stage act unasked. A command has to be given.
    others = [c for c in commands if not c.is_skill and not _ASIDE.search(c.name.lower())]
    return [command for command in staged if command] or others[:1]


def _places(folder: Path, paths: Any) -> list[Path]:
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
    front = re.match(r"---\n(.*?\n)---", text, re.DOTALL)
    return not (front and re.search(r"^user-invocable:\s*['\"]?false", front[1], re.MULTILINE))
