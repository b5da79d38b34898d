"""Splits a CLAUDE.md into its sections."""

from __future__ import annotations

import re
from typing import NamedTuple

from markdown_it import MarkdownIt

__all__ = ["Section", "imports_before_sections", "split_sections"]

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:[\w-]+:.*\n)(?:.*\n)*?---[ \t]*$", re.MULTILINE)
_CODE = re.compile(r"(`+).*?\1", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([^\s#]+)")


class Section(NamedTuple):
    heading: str
    """It is empty for a file that has no headings, which is one section."""
    lines: range
    text: str
    """The text without what editors and git change, such as line endings."""


def split_sections(content: bytes) -> list[Section]:
    """Return the sections. Each holds its subsections, and a title above them all is in none."""
    lines = _lines(content)
    starts = _section_starts(lines)
    if not starts and any(lines) and not imports_before_sections(content):
        starts = {0: ""}
    ends = [*starts, len(lines)][1:]
    return [
        Section(heading, range(start, end), "\n".join(lines[start:end]).strip())
        for (start, heading), end in zip(starts.items(), ends, strict=True)
    ]


def imports_before_sections(content: bytes) -> list[str]:
    """Return the paths that `@` imports outside the sections. Other imports go with a section."""
    lines = _lines(content)
    opening = "\n".join(lines[: min(_section_starts(lines), default=len(lines))])
    return [path for path in _IMPORT.findall(_CODE.sub("", opening)) if path.endswith(".md")]


def _lines(content: bytes) -> list[str]:
    return [line.decode("utf-8-sig", errors="replace").rstrip() for line in content.splitlines()]


def _section_starts(lines: list[str]) -> dict[int, str]:
    """Return each section's heading by its line."""
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), "\n".join(lines))
    tokens = MarkdownIt().parse(text)
    headings = [
        (token.tag, token.map[0], " ".join(tokens[number + 1].content.split()))
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    while len(headings) > 1 and all(headings[0][0] < tag for tag, _, _ in headings[1:]):
        del headings[0]
    starts, present = {}, "h6"
    for tag, line, heading in headings:
        if tag <= present:
            starts[line], present = heading, tag
    return starts
