"""Taking what belongs to git and to the code host out of a commit's message."""

from __future__ import annotations

import re

__all__ = ["clean_message", "plain_text"]

_MERGE_SUBJECT = re.compile(r"Merge (pull request #\d+|(remote-tracking )?branch|tag|commit) .*")
_PULL_REQUEST_NUMBER = re.compile(r"( +\([#!]\d+\))+$")
_ISSUES = r"(([\w./-]*[#!]\d+|https?://\S+|[A-Z]+-\d+)[,. ]*)+"
_TRAILER = re.compile(
    rf"""
    ([\w-]+-(by|to|id|on|url)|cc|link|reviewers?|differential[ ]revision):[ ].*
    | (close[sd]?|fix(e[sd])?|resolve[sd]?|refs?|see([ ]merge[ ]request)?|issue):?[ ]+{_ISSUES}
    | fixes:[ ][0-9a-f]{{7,40}}\b.*
    | \(cherry[ ]picked[ ]from[ ].*
    | \W*generated[ ]with[ ]\[.*
    | -{{9}}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")


def clean_message(message: str) -> str:
    """Return a message without trailers, a merge's stock subject and a pull request's number."""
    subject, *body = plain_text(message).split("\n")
    subject = "" if _MERGE_SUBJECT.fullmatch(subject) else _PULL_REQUEST_NUMBER.sub("", subject)
    kept = [line for line in body if not _TRAILER.fullmatch(line.strip())]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([subject, *kept])).strip()


def plain_text(text: str) -> str:
    """Return text without control characters, and without spaces at the ends of its lines."""
    return "\n".join(_UNPRINTABLE.sub("", line).rstrip() for line in text.splitlines())
