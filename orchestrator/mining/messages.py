"""Taking what belongs to git and to the code host out of a commit's message."""

from __future__ import annotations

import re
import textwrap

__all__ = ["clean_message", "plain_text"]

_STOCK_SUBJECT = re.compile(
    r"Merge (pull request #\d+ |((remote(-tracking)? )?branch(es)?|tag|commit) ['\"]).*"
    r"|Merged in \S+ \(pull request #\d+\)|Squashed commit of the following:"
)
_STOCK_LINES = re.compile(
    r"^(# )?Conflicts:\n(#?\n)?(#?[ \t]+\S.*\n?)+|^commit [0-9a-f]{40}\n(\w+: .*\n)+", re.MULTILINE
)
"""What git adds to a merge that had conflicts, and to each commit of `git merge --squash`."""
_PULL_REQUEST_NUMBER = re.compile(r"^Merged PR \d+: |( +\([#!]\d+\))+$")
_ISSUES = r"(([\w./-]*[#!]\d+|https?://\S+|[A-Z]+-\d+)[,. ]*)+"
_TRAILER = re.compile(
    rf"""
    (\s*[\w-]+-by|[\w-]+-(to|id|revid|on|url|session)):[ ].*
    | (cc|link|reviewers?|differential[ ]revision):[ ].*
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
    """Return a message without trailers, a merge's stock text and a pull request's number."""
    subject, _, body = _STOCK_LINES.sub("", plain_text(message)).partition("\n")
    body = textwrap.dedent(body) if subject.startswith("Squashed commit") else body
    subject = "" if _STOCK_SUBJECT.fullmatch(subject) else _PULL_REQUEST_NUMBER.sub("", subject)
    # An indented line such as `X-Request-Id: 7` is an example, and no trailer.
    kept = [line for line in body.split("\n") if not _TRAILER.fullmatch(line)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([subject, *kept])).strip()


def plain_text(text: str) -> str:
    """Return text without control characters, and without spaces at the ends of its lines."""
    return "\n".join(_UNPRINTABLE.sub("", line).rstrip() for line in text.splitlines())
