"""Prepares the texts that a judged criterion `reads`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from orchestrator.config.behaviour import ANSWER, NEW_FILES, TRANSCRIPT
from orchestrator.scoring.evidence import Evidence
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.timeline import clip
from orchestrator.store.trace import read_trace

__all__ = ["texts_for_judge"]

MAX_CHARACTERS = 120_000
RESULT_CHARACTERS = 4000


def texts_for_judge(
    reads: Sequence[str], evidence: Evidence, folder: RunFolder, from_box: Mapping[str, str | None]
) -> tuple[dict[str, str], list[str]]:
    """Return each text by its title, and a note for each one that had to be shortened.

    Args:
        from_box: The files that criteria read, and the list of new files. None is a missing file.
    """
    texts, notes = {}, []
    for name in reads:
        if name == "change":
            omitted = [f"Also there, but not shown: {x}" for x in evidence.omissions_for_judge]
            texts["Change"] = "\n".join([*evidence.patches, *omitted])
            continue
        title, text = _titled_text(name, folder, from_box)
        # A box's paths may hold the run's id, which holds the workflow's name.
        texts[title] = clip(text.replace(folder.path.name, "run"), MAX_CHARACTERS)
        if len(text) > MAX_CHARACTERS:
            notes.append(f"The {name} is too long for the judge, which did not read its middle.")
    return texts, notes


def _titled_text(
    name: str, folder: RunFolder, from_box: Mapping[str, str | None]
) -> tuple[str, str]:
    if name == ANSWER:
        return "Answer", read_trace(folder).answer()
    if name == TRANSCRIPT:
        # Only the start of an entry is unindented, so an agent's words cannot pose as a call.
        entries = read_trace(folder).entries(RESULT_CHARACTERS)
        return "Transcript", "\n".join("\n    ".join(each.splitlines()) for each in entries)
    if name == NEW_FILES:
        return "Paths of the files that were created", from_box[name] or "(none)"
    return f"The file {name}, as it was left", from_box[name] or ""
