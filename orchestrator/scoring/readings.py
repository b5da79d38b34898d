"""Prepares the texts that a judged criterion `reads`."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.config.behaviour import ANSWER
from orchestrator.scoring.evidence import Evidence
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import clip
from orchestrator.store.trace import read_trace

__all__ = ["texts_for_judge"]

MAX_CHARACTERS = 120_000
RESULT_CHARACTERS = 4000


def texts_for_judge(
    reads: Sequence[str], evidence: Evidence, folder: RunFolder
) -> tuple[dict[str, str], list[str]]:
    """Return each text by its name, and a note for each one that had to be shortened."""
    texts, notes = {}, []
    for name in reads:
        if name == "change":
            omitted = [f"Also there, but not shown: {x}" for x in evidence.omissions_for_judge]
            texts[name] = "\n".join([*evidence.patches, *omitted])
            continue
        trace = read_trace(folder)
        text = trace.answer() if name == ANSWER else trace.transcript(RESULT_CHARACTERS)
        # A box's paths may hold the run's id, which holds the workflow's name.
        texts[name] = clip(text.replace(folder.path.name, "run"), MAX_CHARACTERS)
        if len(text) > MAX_CHARACTERS:
            notes.append(f"The {name} is too long for the judge, which did not read its middle.")
    return texts, notes
