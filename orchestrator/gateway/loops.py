"""Detects an agent that repeats the same step without making progress. No I/O."""

from __future__ import annotations

import re
from collections import Counter

__all__ = ["LoopDetector"]

_NOISE = re.compile(
    r"<system-reminder>.*?</system-reminder>|\b\d+([.:]\d+)+|\b\d+ ?m?s\b|\b(0x)?[\da-f]{5,}\b",
    re.DOTALL,
)
"""Times and ids, which vary between equal results. Small numbers stay: they may be progress."""


class LoopDetector:
    """Counts how often each of an agent's steps has repeated since its last new step."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._last_step = 0
        self._stamp: str | None = None

    def count_step(self, reply: str, results: str) -> int:
        """Record a reply with its tool results, and return how often that step has occurred."""
        key = hash((reply, _NOISE.sub("", results[-20_000:])))
        if key not in self._seen:
            self._seen.add(key)
            self._counts.clear()
            self._stamp = None
        self._counts[key] += 1
        self._last_step = key
        return self._counts[key]

    def files_unchanged(self, stamp: str) -> bool:
        """Tell whether the files are as at the last repeat. A change restarts the count."""
        changed, self._stamp = self._stamp not in (None, stamp), stamp
        if changed:
            self._counts = Counter([self._last_step])
        return not changed
