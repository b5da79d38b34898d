"""Reading stored results, for the commands that show them."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.app.stored import StoredResults

__all__ = ["read_stored"]


def read_stored(
    file: Path, results_dir: Path, scripted: bool, base: str | None = None
) -> StoredResults:
    """Return a benchmark's results: the scripted ones if they are asked for, or are all there is.

    The runs live as long as the command, so the garbage collector is kept from scanning them.
    """
    from orchestrator.app.stored import open_stored

    gc.disable()
    try:
        stored = open_stored(
            file, results_dir, scripted=scripted, fall_back_to_scripted=True, base=base
        )
        cycle: list[object] = [stored]
        cycle.append(cycle)  # A frozen cycle is never freed, which makes the exit faster.
        return stored
    finally:
        gc.freeze()
        gc.enable()
