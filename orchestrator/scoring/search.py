"""Searches texts for a user's pattern, in a process that cannot run for ever."""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys

from orchestrator.errors import ScoringError

__all__ = ["count_matches"]

CPU_SECONDS = 10.0

# The timer counts processor time, so a busy machine cannot fail a sound pattern.
_PROGRAM = """\
import json, re, signal, sys
pattern, texts, seconds = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
print([sum(1 for _ in re.finditer(pattern, text)) for text in texts])
"""


async def count_matches(pattern: str, texts: list[str]) -> list[int]:
    """Return how often the pattern occurs in each text."""
    done = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-I", "-S", "-c", _PROGRAM],
        input=json.dumps([pattern, texts, CPU_SECONDS]).encode(),
        capture_output=True,
    )
    if done.returncode != 0:
        raise ScoringError(
            f"The search for `{pattern}` did not finish in {CPU_SECONDS:g} s. Simplify the pattern,"
            " and run `bench rescore`."
        )
    return list(json.loads(done.stdout))
