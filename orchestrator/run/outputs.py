"""Bringing what a Worker left from its box to its run's folder."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.engines import transfer
from orchestrator.engines.base import Box, BoxExit, ExportTooLargeError
from orchestrator.run.cell import Cell
from orchestrator.store.run_folder import RunFolder
from orchestrator.store.starts import StoredStart, store_start
from sandbox.contract import Gather, Gathered, Layout, Prepared
from sandbox.link import Link

__all__ = ["discard_snapshot", "gather_work", "rescue_outputs", "save_outputs", "save_start"]

_LAYOUT = Layout()


async def save_start(link: Link, cell: Cell, prepared: Prepared, folder: RunFolder) -> None:
    """Record what the Worker starts from, where the Worker cannot change it."""
    await transfer.download_base(link, folder.base_pack)
    start = StoredStart(cell.start, prepared.base_tree, prepared.ignored, prepared.branch_trees)
    await asyncio.to_thread(store_start, folder, start)


async def gather_work(link: Link, cell: Cell, max_bytes: int) -> Gathered:
    """Have the harness make all that the stopped Worker left ready for export."""
    return await link.ask(Gather(max_bytes=max_bytes), Gathered)


async def save_outputs(box: Box, cell: Cell, folder: RunFolder, *, keep: bool) -> BoxExit:
    """Stop the box and export it. The work's archive appears last, and only when it is whole.

    Args:
        keep: The work is worth another try, so a failure of the engine or the disk spares the box.
    """
    try:
        ending = await box.stop()
        await _save_logs(box, folder)
        await _save_work(box, cell, folder)
    except Exception as error:
        box.keep = keep and not isinstance(error, ExportTooLargeError)
        raise
    return ending


async def rescue_outputs(box: Box, cell: Cell, folder: RunFolder) -> None:
    """Export a reopened box. Its work is left out unless the harness had gathered all of it."""
    if await _save_logs(box, folder):
        with suppress(ExportTooLargeError):
            await _save_work(box, cell, folder)


async def _save_logs(box: Box, folder: RunFolder) -> bool:
    """Copy the files of `/out`, and tell whether they say that the work was gathered."""
    with _partial(folder, "export") as archive, _partial(folder, "gathered") as mark:
        wanted = {
            f"{_LAYOUT.out}/transcript.jsonl": folder.transcript,
            f"{_LAYOUT.out}/metrics.json": folder.harness_metrics,
            str(_LAYOUT.gathered): mark,
        }
        with suppress(ExportTooLargeError):  # The work can be scored without its transcript.
            await box.export(_LAYOUT.out, archive)
            await asyncio.to_thread(transfer.copy_members, archive, wanted)
        return mark.exists()


async def _save_work(box: Box, cell: Cell, folder: RunFolder) -> None:
    with _partial(folder, "export") as archive:
        await box.export(_LAYOUT.work, archive)
        if cell.task.evaluation.verifier:
            folder.snapshot.write_text(await box.snapshot())
        archive.replace(folder.work_archive)


@contextmanager
def _partial(folder: RunFolder, name: str) -> Iterator[Path]:
    path = folder.path / f".{name}.partial"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


async def discard_snapshot(cell: Cell, folder: RunFolder) -> None:
    if folder.snapshot.exists():
        await cell.engine.discard(folder.snapshot.read_text())
        folder.snapshot.unlink()
