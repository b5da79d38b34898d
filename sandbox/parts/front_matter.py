"""Reads the few things that bench needs from a Markdown file's front matter.

The harness has no YAML library, and Claude Code accepts front matter that is not valid YAML.
"""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path

__all__ = ["first_line_of_body", "front_matter_hooks", "is_utf16", "read_front_matter", "read_text"]

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)
_TOP_KEY = re.compile(r"^([\w-]+):(.*(?:\n(?:[ \t-].*)?$)*)", re.MULTILINE)
_NESTED_KEY = re.compile(r"^[ -]+(\w+):[ \t]*(.*)$", re.MULTILINE)


def read_text(file: Path) -> str:
    """Return a file's text, or no text if it cannot be read."""
    try:
        return file.read_text("utf-16" if is_utf16(file) else "utf-8-sig", errors="replace")
    except OSError:
        return ""


def is_utf16(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    except OSError:
        return False


def read_front_matter(file: Path) -> dict[str, str]:
    """Return the top-level keys. A nested value is returned as its lines."""
    block = _BLOCK.match(read_text(file))
    return {key: _scalar(value) for key, value in _TOP_KEY.findall(block[1] if block else "")}


def first_line_of_body(file: Path) -> str:
    """Return the first line after the front matter, which stands in for a missing description."""
    text = read_text(file)
    block = _BLOCK.match(text)
    return text[block.end() if block else 0 :].strip().partition("\n")[0]


def front_matter_hooks(lines: str) -> list[tuple[str, dict[str, object]]]:
    """Return the event and the definition of each one-line command under the key `hooks`."""
    hooks: list[tuple[str, dict[str, object]]] = []
    if re.search(r"^[ -]+args:", lines, re.MULTILINE):
        return hooks
    event = matcher = ""
    for key, value in _NESTED_KEY.findall(f" {lines}"):
        if key[0].isupper() and not value:
            event, matcher = key, ""
        elif key == "matcher":
            matcher = _scalar(value)
        elif key == "command" and value[:1] not in "|>":
            hooks.append(
                (event, {"type": "command", "command": _scalar(value), "matcher": matcher})
            )
    return hooks


def _scalar(value: str) -> str:
    value = value.strip()
    if quoted := re.fullmatch(r"'((?:[^']|'')*)'(\s+#.*)?", value):
        return quoted[1].replace("''", "'")
    if block := re.fullmatch(r"[>|][+-]?\n(.*)", value, re.DOTALL):
        return " ".join(block[1].split())
    if value.startswith('"'):
        try:
            return str(json.JSONDecoder().raw_decode(value)[0])
        except ValueError:
            return value
    return value if "\n" in value else re.sub(r"\s+#.*", "", value)
