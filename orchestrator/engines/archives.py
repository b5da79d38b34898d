"""Reads a box's tar archives in bounded memory, without ever unpacking them."""

from __future__ import annotations

import gzip
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from orchestrator.engines.base import MAX_EXPORT_BYTES, MAX_EXPORT_FILES, ExportTooLargeError
from orchestrator.errors import EngineError, StorageError

__all__ = ["as_storage_error", "members", "save"]

MAX_HEADER_BYTES = 32 << 10
_BLOCK_BYTES = 16 << 10

_Read = Callable[[int], bytes]


def save(read: _Read, archive: Path) -> None:
    """Write a tar stream to a gzipped file, within the limits. A failure leaves the file empty."""
    with as_storage_error(archive):
        file = gzip.open(archive, "wb", compresslevel=1)  # noqa: SIM115

    def copy(size: int) -> bytes:
        data = read(size)
        with as_storage_error(archive):
            file.write(data)
        return data

    try:
        try:
            for _ in members(copy):
                pass
            while copy(_BLOCK_BYTES):
                pass
        finally:
            with as_storage_error(archive):
                file.close()
    except BaseException:
        archive.write_bytes(b"")  # Part of the work must never be scored as the whole.
        raise


def members(read: _Read) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Yield each member of a tar stream, without keeping earlier members in memory.

    Raises:
        ExportTooLargeError: As soon as a header shows that a limit is exceeded.
        EngineError: If the archive is malformed.
    """
    source, count, size = _HeaderLimitedStream(read), 0, 0
    try:
        with tarfile.open(fileobj=cast(IO[bytes], source), mode="r|", bufsize=_BLOCK_BYTES) as tar:
            while member := tar.next():
                count, size = count + 1, size + abs(member.size)
                if count > MAX_EXPORT_FILES:
                    raise ExportTooLargeError(f"{MAX_EXPORT_FILES:,} files", member.name)
                if max(size, tar.offset) > MAX_EXPORT_BYTES:
                    raise ExportTooLargeError(f"{MAX_EXPORT_BYTES >> 30} GiB", member.name)
                source.next_header = tar.offset
                yield tar, member
                tar.members.clear()  # type: ignore[attr-defined]
                tar.pax_headers = {}
    except (tarfile.TarError, ValueError, IndexError) as error:
        raise EngineError(f"The run's archive is malformed: {error}.") from error


@contextmanager
def as_storage_error(path: Path) -> Iterator[None]:
    """Report a failed write as a `StorageError`, so that the engine is not blamed for it."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path} could not be written: {error.strerror}.") from error


class _HeaderLimitedStream:
    """A stream that refuses an oversized tar header, which `tarfile` would read into memory."""

    def __init__(self, read: _Read) -> None:
        self.next_header = 0
        self._read = read
        self._position = 0

    def read(self, size: int) -> bytes:
        if self._position > self.next_header + MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"a header is over {MAX_HEADER_BYTES >> 10} KiB")
        data = self._read(size)
        self._position += len(data)
        return data
