"""The store. A record maps keys to their values as JSON text, or to null when deleted."""

import json
import os
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .records import decode, encode

Changes = dict[str, str | None]


class Store:
    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        # One layer for each open transaction, innermost first, and last what is committed.
        self._state: ChainMap[str, str | None] = ChainMap()
        self._path.touch()
        payloads, used = decode(self._path.read_bytes())
        os.truncate(self._path, used)
        for payload in payloads:
            self._state.update(json.loads(payload))

    def get(self, key: str, default: Any = None) -> Any:
        text = self._state.get(key)
        return default if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError("a key is a string")
        try:
            text = json.dumps(value)
        except ValueError as error:
            raise TypeError(str(error)) from error
        self._apply({key: text})

    def delete(self, key: str) -> bool:
        found = self._state.get(key) is not None
        if found:
            self._apply({key: None})
        return found

    def keys(self, prefix: str = "") -> list[str]:
        return sorted(key for key, text in self._state.items() if text and key.startswith(prefix))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        changes: Changes = {}
        self._state = self._state.new_child(changes)
        try:
            yield
        finally:
            self._state = self._state.parents
        self._apply(changes)

    def compact(self) -> None:
        if len(self._state.maps) > 1:
            raise RuntimeError("a transaction is open")
        live = {key: text for key, text in self._state.items() if text}
        fresh = self._path.with_name(self._path.name + ".new")
        _write(fresh, "wb", live)
        fresh.replace(self._path)

    def close(self) -> None:
        """The file is open only while it is written, so there is nothing to release."""

    def _apply(self, changes: Changes) -> None:
        if changes and len(self._state.maps) == 1:
            _write(self._path, "ab", changes)
        self._state.update(changes)


def _write(path: Path, mode: str, changes: Changes) -> None:
    with path.open(mode) as file:
        file.write(encode(json.dumps(changes).encode()))
