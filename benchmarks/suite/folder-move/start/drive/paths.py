"""Paths, and the keys under which items are stored."""

from .errors import InvalidPath

Key = tuple[str, ...]


def split(path: str) -> list[str]:
    names = path.removesuffix("/").split("/")[1:]
    if not path.startswith("/") or any(name in ("", ".", "..") for name in names):
        raise InvalidPath(path)
    return names


def key_of(path: str) -> Key:
    return tuple(name.casefold() for name in split(path))


def ancestors(key: Key) -> list[Key]:
    """Return the folders above an item, from the root down."""
    return [key[:length] for length in range(len(key))]


def is_within(key: Key, top: Key) -> bool:
    return key[: len(top)] == top
