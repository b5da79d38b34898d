"""Moving files in and out of a box. They go over the link, so no engine needs a shared folder."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from orchestrator.config.benchmark import Task
from orchestrator.engines import archives
from orchestrator.errors import EngineError
from sandbox.contract import BASE_CHANNEL, UNPACK_CHANNEL, Done, MarkStart
from sandbox.link import CHUNK_BYTES, Link

__all__ = ["copy_members", "download_base", "upload", "upload_start"]


async def upload(link: Link, archive: Path, channel_name: str = UNPACK_CHANNEL) -> None:
    """Have the harness unpack a gzipped tar, by default at the box's root."""
    with link.open(channel_name) as channel, archive.open("rb") as file:
        while data := file.read(CHUNK_BYTES):
            await channel.write(data)
        channel.end()
        if complaint := await channel.read():
            raise EngineError(f"Files could not be copied in: {complaint.decode(errors='replace')}")


async def upload_start(link: Link, archive: Path | None, task: Task) -> None:
    """Put the task's repository into a fresh box, and have the harness note what it now holds."""
    if archive:
        await upload(link, archive)
    # A project's own tests build the work afresh, whatever the Worker has built.
    builds_afresh = any(criterion.report for criterion in task.criteria)
    await link.ask(MarkStart(task.project_folder, keep_build_caches=not builds_afresh), Done)


async def download_base(link: Link, pack: Path) -> None:
    """Save the git objects that set-up added to the start, where the Worker cannot change them."""
    with link.open(BASE_CHANNEL) as channel, pack.open("wb") as file:
        while data := await channel.read():
            file.write(data)


def copy_members(archive: Path, targets: Mapping[str, Path]) -> None:
    """Copy the named regular files out of an untrusted archive. Nothing else is unpacked."""
    try:
        with gzip.open(archive) as file:
            for tar, member in archives.members(file.read):
                wanted = member.name in targets and member.isreg() and not member.issparse()
                if wanted and (source := tar.extractfile(member)):
                    _copy(source, targets[member.name])
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise EngineError(f"The run's archive is malformed: {error}.") from error


def _copy(source: IO[bytes], target: Path) -> None:
    with archives.as_storage_error(target), target.open("wb") as file:
        shutil.copyfileobj(source, file)
