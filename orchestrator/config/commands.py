"""Finds a plugin's slash commands, and suggests an order for them in `bench init`'s draft."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sandbox.parts.inventory import DeclaredPart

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


def find_commands(parts: Iterable[DeclaredPart]) -> list[Command]:
    """Return the slash commands that Claude Code offers for a plugin's parts."""
    usable: dict[str, Command] = {}
    for part in sorted(parts, key=lambda each: (each.name, each.kind)):
        is_offered = part.kind in ("command", "skill") and part.is_invocable and not part.problem
        if is_offered and re.fullmatch(r"[\w.:-]+", part.name):
            usable.setdefault(part.name, Command(part.name, is_skill=part.kind == "skill"))
    return list(usable.values())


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
