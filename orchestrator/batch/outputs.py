"""Bringing what a Worker left from its box to its run's folder."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from orchestrator.batch.plan import Cell
from orchestrator.engines import transfer
from orchestrator.engines.base import Box, Ending, ExportTooLargeError
from orchestrator.store.run_folder import RunFolder
from sandbox.contract import Layout

__all__ = ["discard_snapshot", "save_outputs"]

_LAYOUT = Layout()


async def save_outputs(box: Box, cell: Cell, folder: RunFolder, *, keep: bool = False) -> Ending:
    """Stop the box and export it. The work's archive appears last, and only when it is whole.

    Args:
        keep: The work is worth another try, so a failure of the engine or the disk spares the box.
    """
    try:
        return await _save(box, cell, folder)
    except Exception as error:
        box.spared = keep and not isinstance(error, ExportTooLargeError)
        raise


async def _save(box: Box, cell: Cell, folder: RunFolder) -> Ending:
    ending = await box.stop()
    wanted = {
        f"{_LAYOUT.out}/transcript.jsonl": folder.transcript,
        f"{_LAYOUT.out}/metrics.json": folder.harness_metrics,
    }
    partial = folder.path / ".export.partial"
    try:
        with suppress(ExportTooLargeError):  # The work can be scored without its transcript.
            await box.export(_LAYOUT.out, partial)
            await asyncio.to_thread(transfer.copy_members, partial, wanted)
        await box.export(_LAYOUT.work, partial)
        if cell.task.evaluation.verifier:
            folder.snapshot.write_text(await box.snapshot())
        partial.replace(folder.work_archive)
    finally:
        partial.unlink(missing_ok=True)
    return ending


async def discard_snapshot(cell: Cell, folder: RunFolder) -> None:
    if folder.snapshot.exists():
        await cell.engine.discard(folder.snapshot.read_text())
        folder.snapshot.unlink()
