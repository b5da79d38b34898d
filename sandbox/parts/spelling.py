"""Finds the slips that Claude Code accepts in silence, and that leave a part with no effect."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from sandbox.parts.inventory import DeclaredPart

__all__ = ["matcher_problem", "misspelt_settings", "misspelt_tools"]

_TOOLS = ("Write", "Edit", "Bash", "Read", "Agent", "Task", "Skill", "Glob", "Grep")
_SESSION_SOURCES = ("startup", "resume", "clear", "compact")
_SETTINGS_KEYS = ("hooks", "permissions", "env")
_TOOL_EVENT = re.compile("ToolUse|Permission")
_LIST_OF_NAMES = re.compile(r"[\w|, -]+")
"""Claude Code reads such a matcher as exact names, and any other as a regular expression."""
_WORD = re.compile(r"\w+")
_OTHER_TOOL = re.compile(r"[a-z]\(?[A-Z]|\.\+|__|\(\?")
"""Signs that an expression is after tools that are not listed here, as `Task(Get|List)` is."""


def matcher_problem(hook: DeclaredPart) -> str | None:
    """Return why a hook's matcher misses what it was plainly meant to match."""
    matcher = str(hook.definition.get("matcher") or "*")
    is_about_tools = bool(_TOOL_EVENT.search(hook.event))
    if matcher == "*" or not (is_about_tools or hook.event == "SessionStart"):
        return None
    known = _TOOLS if is_about_tools else _SESSION_SOURCES
    try:
        matched = _matched(matcher, known)
    except re.error as error:
        return f"Its matcher `{matcher}` is no regular expression: {error}."
    is_expression = not _LIST_OF_NAMES.fullmatch(matcher)
    if is_expression and (matched or _OTHER_TOOL.search(matcher)):
        return None
    proper = _names_meant(matcher, known)
    if not (missed := [name for name in proper if name not in matched]):
        return None
    problem = f"Its matcher `{matcher}` does not match {missed[0]}. Write `{'|'.join(proper)}`."
    if is_expression and is_about_tools:
        problem += " A matcher sees only the tool's name. A rule for its input belongs under `if`."
    return problem


def misspelt_settings(keys: Iterable[str]) -> Iterator[str]:
    """Yield a sentence for each key of a settings file that narrowly misses an important one."""
    for key in keys:
        meant = _nearest(key, _SETTINGS_KEYS)
        if meant and meant != key and key[0].isalpha():  # Authors switch a key off with a prefix.
            yield f"Claude Code ignores the key `{key}`. Write `{meant}`."


def misspelt_tools(agent: DeclaredPart) -> str | None:
    """Return a sentence if a subagent lacks a tool because its `tools` has the wrong case."""
    listed = _WORD.findall(re.sub(r"\(.*?\)", "", agent.definition.get("tools", "")))
    for tool in _TOOLS:
        if tool.lower() in listed and tool not in listed:
            return f"Its `tools` has `{tool.lower()}`, which is no tool. Write `{tool}`."
    return None


def _matched(matcher: str, names: Sequence[str]) -> list[str]:
    if _LIST_OF_NAMES.fullmatch(matcher):
        listed = [each.strip() for each in re.split("[|,]", matcher)]
        return [name for name in names if name in listed]
    pattern = re.compile(matcher.replace("(?<", "(?:"))  # JavaScript names its groups in this way.
    return [name for name in names if pattern.search(name)]


def _names_meant(matcher: str, names: Sequence[str]) -> list[str]:
    nearest = (_nearest(word, names) for word in _WORD.findall(matcher))
    return list(dict.fromkeys(filter(None, nearest)))


def _nearest(word: str, names: Sequence[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names if abs(len(name) - len(word)) <= 2}
    close = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.8)
    return by_lower_case[close[0]] if close else None
