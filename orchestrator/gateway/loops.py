"""Telling a loop from work. No I/O."""

from __future__ import annotations

import re
from collections import Counter

__all__ = ["Loops"]

_NOISE = re.compile(
    r"<system-reminder>.*?</system-reminder>|\b\d+([.:]\d+)+|\b\d+ ?m?s\b|\b(0x)?[\da-f]{5,}\b",
    re.DOTALL,
)
"""Times and ids, in which the same result differs each time. A small count may be progress."""


class Loops:
    """Counts how often an agent's steps have recurred since anything new happened."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._last = 0
        self._stamp: str | None = None

    def step(self, reply: str, results: str) -> int:
        """Take a reply and what its calls returned, and return how often that has now been."""
        key = hash((reply, _NOISE.sub("", results[-20_000:])))
        if key not in self._known:
            self._known.add(key)
            self._counts.clear()
            self._stamp = None
        self._counts[key] += 1
        self._last = key
        return self._counts[key]

    def stands_still(self, stamp: str) -> bool:
        """Take the state of the files after a step that recurred. A change starts a new count."""
        changed, self._stamp = self._stamp not in (None, stamp), stamp
        if changed:
            self._counts = Counter([self._last])
        return not changed
