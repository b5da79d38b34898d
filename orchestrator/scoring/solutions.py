"""Work that no Worker made: a reference, a wrong solution, or what a person hands in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from orchestrator import bundles
from orchestrator.errors import ConfigError
from orchestrator.inputs.references import Reference
from sandbox.contract import Layout

__all__ = ["Solution", "read_text"]

MAX_PATCH_BYTES = 16 << 20

_WORKSPACE = PurePosixPath(Layout().workspace)


@dataclass(frozen=True)
class Solution:
    """The starting workspace, with files laid over it and then a patch applied."""

    start: Path | None
    """The archive of the task's repository."""
    project_folder: str = ""
    layers: tuple[Path, ...] = ()
    patch: str | None = None
    replaces_all: bool = False
    """Whether the starting files that the layers lack were deleted."""
    deleted: tuple[str, ...] = ()
    """Starting files to delete before the layers are laid, relative to the workspace."""

    def with_files(self, files: bundles.Bundle, scratch: Path) -> Self:
        archive = scratch / f"{bundles.digest_files(files)}.layer"
        if not archive.exists():
            bundles.pack(files, archive)
        return replace(self, layers=(*self.layers, archive))

    def with_reference(self, reference: Reference, scratch: Path) -> Self:
        files = {_WORKSPACE / name: path for name, path in reference.files.items()}
        return replace(self.with_files(files, scratch), deleted=reference.deleted)

    def with_folder(self, folder: Path, scratch: Path) -> Self:
        try:
            return self.with_files(
                bundles.collect(folder, _WORKSPACE / self.project_folder), scratch
            )
        except OSError as error:
            raise ConfigError(f"{error.filename}: {error.strerror}.") from error

    def with_patch(self, path: Path) -> Self:
        text = read_text(path, MAX_PATCH_BYTES)
        # Carriage returns in the first line are an editor's. Further down they may be the code's.
        if text.partition("\n")[0].endswith("\r"):
            text = text.replace("\r\n", "\n")
        return replace(self, patch=text if text.endswith("\n") else f"{text}\n")


def read_text(path: Path, max_bytes: int) -> str:
    """Read a file that a user named.

    Raises:
        ConfigError: If it is too large, empty, or no text.
    """
    try:
        if path.stat().st_size > max_bytes:
            raise ConfigError(f"{path} has over {max_bytes:,} bytes.")
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path} is not text. Save it as UTF-8.")
    if not text.strip():
        raise ConfigError(f"{path} is empty.")
    return text
