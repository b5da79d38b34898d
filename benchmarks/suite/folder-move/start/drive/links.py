"""Links that open an item for anyone."""

from itertools import count

from .errors import NotFound
from .paths import Key


class Links:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._keys: dict[str, Key] = {}
        self._tokens: dict[Key, str] = {}

    def token(self, key: Key) -> str:
        if key not in self._tokens:
            token = self._tokens[key] = f"link-{next(self._numbers)}"
            self._keys[token] = key
        return self._tokens[key]

    def resolve(self, token: str) -> Key:
        if token not in self._keys:
            raise NotFound(token)
        return self._keys[token]

    def forget(self, key: Key) -> None:
        if key in self._tokens:
            del self._keys[self._tokens.pop(key)]
