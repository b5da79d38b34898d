"""An index of the words in names."""

import re
from collections import defaultdict

from .paths import Key


class Index:
    def __init__(self) -> None:
        self._keys: defaultdict[str, set[Key]] = defaultdict(set)

    def add(self, key: Key) -> None:
        for word in _words(key):
            self._keys[word].add(key)

    def forget(self, key: Key) -> None:
        for word in _words(key):
            self._keys[word].discard(key)

    def find(self, word: str) -> set[Key]:
        return set(self._keys.get(word.casefold(), ()))


def _words(key: Key) -> list[str]:
    return re.findall(r"[^\W_]+", key[-1])
