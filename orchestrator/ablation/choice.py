"""`--part`: which parts are tested, which go together, and which are held fixed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from orchestrator.ablation.parts import Part
from orchestrator.config.document import suggest
from orchestrator.errors import ConfigError
from orchestrator.store.ablations import ChosenPart

__all__ = ["choose_parts"]


def choose_parts(parts: Sequence[Part], choices: Sequence[str]) -> list[ChosenPart]:
    """Return the chosen parts and groups, in the order of the parts. No choice is all of them.

    Raises:
        ConfigError: If a choice matches nothing, or puts a part into two groups.
    """
    by_name = {part.name: part for part in parts}
    chosen = set[str]() if choices else set(by_name)
    groups: dict[str, str] = {}
    named = set[str]()
    for choice in choices:
        group, patterns = _parse(choice.strip(), by_name)
        named.update(patterns)
        for name in (name for pattern in patterns for name in _required(pattern, by_name)):
            chosen.add(name)
            if group and groups.setdefault(name, group) != group:
                raise ConfigError(f"--part: {name} is in both `{groups[name]}` and `{group}`.")
    reasons = _held_fixed(parts, groups, named)
    rows: dict[str, ChosenPart] = {}
    for part in (part for part in parts if part.name in chosen):
        held = reasons.get(part.name)
        if held or not (group := groups.get(part.name)):
            rows[part.name] = ChosenPart(
                name=part.name, kind=part.kind, members=[part.name], held_fixed=held
            )
        else:
            rows.setdefault(group, ChosenPart(name=group, kind="group")).members.append(part.name)
    return list(rows.values())


def _parse(choice: str, parts: Mapping[str, Part]) -> tuple[str | None, list[str]]:
    """Return a choice's group, if it makes one, and its patterns. A heading may hold `=` or `,`."""
    label, equals, listed = (each.strip() for each in choice.partition("="))
    if _matching(choice, parts) or not (equals or "," in choice):
        return None, [choice]
    if not equals:
        label, listed = choice, choice
    if not label or label in parts:
        raise ConfigError(f"--part: the group in `{choice}` needs a name that no part has.")
    if _matching(listed, parts):
        return label, [listed]
    return label, [pattern.strip() for pattern in listed.split(",")]


def _matching(pattern: str, parts: Mapping[str, Part]) -> list[str]:
    """Return the names that a pattern stands for. A file's name stands for its sections."""
    if pattern in parts:
        return [pattern]
    return [name for name in parts if fnmatchcase(name, pattern) or name.startswith(f"{pattern}#")]


def _required(pattern: str, parts: Mapping[str, Part]) -> list[str]:
    if not (names := _matching(pattern, parts)):
        raise ConfigError(f"--part: no part matches `{pattern}`. {suggest(pattern, parts)}")
    return names


def _held_fixed(
    parts: Sequence[Part], groups: Mapping[str, str], named: set[str]
) -> dict[str, str]:
    """Return why each held part is held. A need within a group counts only if its owner is held."""
    reasons: dict[str, str] = {}

    def reason_for(part: Part) -> str | None:
        group = groups.get(part.name)
        needs = [
            need
            for need in part.needs
            if (need.is_certain or part.name not in named)
            and not (group and need.by not in reasons and groups.get(need.by or "") == group)
        ]
        if certain := [need for need in needs if need.is_certain]:
            return f"{certain[0].reason}."
        return f"{needs[0].reason}. Name it with --part to test it anyway." if needs else None

    while found := {p.name: r for p in parts if p.name not in reasons and (r := reason_for(p))}:
        reasons |= found
    return reasons
