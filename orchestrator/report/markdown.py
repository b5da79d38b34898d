"""Writes Markdown in which text from users and agents is never read as markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

__all__ = ["escape", "printable", "table"]

_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!]|^[-+=](?=[-+=]*(?: |$))")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_AUTOLINK = re.compile(r"@(?=\w)|#(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
"""GitHub and GitLab make mentions and links of these even if escaped. A word joiner stops that."""


def printable(content: str) -> str:
    """Replace control characters, which include all that XML cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", content)


def escape(content: str) -> str:
    """Return one line that shows `content` as it is: no markup, HTML, link or mention."""
    line = _AUTOLINK.sub("\\g<0>\u2060", printable(" ".join(content.split())))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table. Every cell is escaped."""
    head, *body = ([escape(cell) for cell in row] for row in [heads, *rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])
