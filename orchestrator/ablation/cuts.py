"""The edits that take a part out of its files.

A cut names what it removes by its content, and not by its place. So it fits any version of a file
that still holds the part as it was tested, and no other.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from orchestrator.ablation.entries import without_entry
from orchestrator.ablation.sections import split_sections
from orchestrator.config.document import Keys
from orchestrator.errors import ConfigError

__all__ = ["Cut", "cut_from", "entry_cut", "file_cut", "fits"]


class Cut(NamedTuple):
    file: PurePosixPath
    removes: Literal["file", "section", "entry"]
    content: str
    """The file's digest, the section's text or the entry's JSON."""
    under: str = ""
    """A key above an entry, such as a hook's event or a server's name."""


def file_cut(folder: Path, name: PurePosixPath) -> Cut:
    return Cut(name, "file", _digest(folder / name))


def entry_cut(name: PurePosixPath, under: str, value: Any) -> Cut:
    return Cut(name, "entry", _as_text(value), under)


def fits(cut: Cut, path: Path) -> bool:
    """Tell whether a file holds what the cut removes."""
    if not (path.is_file() or path.is_symlink()):
        return False
    if cut.removes == "file":
        return _digest(path) == cut.content
    content = path.read_bytes()
    return _without(content, [cut]) != content


def cut_from(path: Path, cuts: Collection[Cut]) -> bytes | None:
    """Return a file's content after the cuts, or None if the whole file goes."""
    if any(cut.removes == "file" for cut in cuts):
        return None
    return _without(path.read_bytes(), cuts)


def _digest(path: Path) -> str:
    content = bytes(path.readlink()) if path.is_symlink() else path.read_bytes()
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _without(content: bytes, cuts: Collection[Cut]) -> bytes:
    if texts := {cut.content for cut in cuts if cut.removes == "section"}:
        gone = {n for each in split_sections(content) if each.text in texts for n in each.lines}
        lines = content.splitlines(keepends=True)
        return b"".join(line for number, line in enumerate(lines) if number not in gone)
    encoding = json.detect_encoding(content)
    for cut in cuts:
        while keys := next(_find(_parsed(content), cut, ()), None):
            try:
                content = without_entry(content.decode(encoding), keys).encode(encoding)
            except ValueError as error:
                problem = f"`{cut.under}` cannot be taken out of {cut.file}: {error}"
                raise ConfigError(f"{problem}. Does a key stand twice in that file?") from error
    return content


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return None


def _find(data: Any, cut: Cut, keys: Keys) -> Iterator[Keys]:
    """Yield the keys of the entries that the cut removes. A hook takes its group if it is alone."""
    if cut.under in keys and _as_text(data) == cut.content:
        yield keys
    elif isinstance(data, dict):
        if cut.under in keys and _as_text(data.get("hooks")) == f"[{cut.content}]":
            yield keys
        for key, value in data.items():
            yield from _find(value, cut, (*keys, key))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from _find(value, cut, (*keys, index))


def _as_text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
