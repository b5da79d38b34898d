"""Making a task's prompt fair: it names all that the tests need, and shows no solution."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.mining.changes import Change
from orchestrator.mining.interface import NeededName
from orchestrator.mining.messages import plain_text
from orchestrator.mining.source_code import without_comments

__all__ = ["INTERFACE", "Wording", "make_fair"]

MIN_LINE_LENGTH = 12
LEFT_OUT = "[...]"
INTERFACE = "\n\n## Interface\n\n"

_LOOKS_LIKE_CODE = re.compile(r"[=;{\[]|\w\(|^(return|raise|throw|yield|import)\b|:$")
_COMMENT_START = re.compile(r"#(?!\[)|//|/?\*")


@dataclass(frozen=True)
class Wording:
    prompt: str
    brief: str = ""
    by_model: bool = False


def make_fair(wording: Wording, change: Change, names: Sequence[NeededName]) -> Wording:
    """Take the solution's lines out of a prompt and its brief, and add the names that it lacks."""
    prompt, brief = (_without_solution(text, change) for text in (wording.prompt, wording.brief))
    if prompt.startswith("/"):  # Claude Code would take it for a slash command.
        prompt = f"Task: {prompt}"
    lacking = {name.text for name in names if not name.is_in(prompt)}
    if missing := dict.fromkeys(name.description for name in names if name.text in lacking):
        items = plain_text("\n".join(f"- {description}" for description in missing))
        prompt += f"{INTERFACE}Use these exactly as they are written:\n\n{items}"
    return Wording(prompt, brief, wording.by_model)


def _without_solution(text: str, change: Change) -> str:
    text = plain_text(text).strip()
    added = (line for file in change.source for line in file.added_lines)
    lines = {without_comments(line).strip() for line in added}
    for line in sorted(filter(_is_telling, lines), key=lambda line: (-len(line), line)):
        pattern = r"\s+".join(map(re.escape, line.rstrip(";{").split()))
        text = re.sub(pattern, LEFT_OUT, text)
    gap = re.escape(LEFT_OUT)
    return re.sub(rf"{gap}(\s*{gap})+", LEFT_OUT, text)


def _is_telling(line: str) -> bool:
    """Tell a line of code from one that is too short to give anything away, and from prose."""
    is_code = _LOOKS_LIKE_CODE.search(line) and not _COMMENT_START.match(line)
    return len(line) >= MIN_LINE_LENGTH and bool(is_code)
