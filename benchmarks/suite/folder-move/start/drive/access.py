"""Who may do what."""

from .paths import Key, ancestors

LEVELS = {"read": 1, "write": 2}


class Access:
    def __init__(self, owner: str) -> None:
        self.owner = owner
        self._grants: dict[Key, dict[str, int]] = {}
        self._known: dict[tuple[str, Key], int] = {}

    def grant(self, user: str, key: Key, right: str) -> None:
        self._grants.setdefault(key, {})[user] = LEVELS[right]
        self._known.clear()

    def allows(self, user: str, key: Key, right: str) -> bool:
        if (user, key) not in self._known:
            chain = [*ancestors(key), key]
            self._known[user, key] = max(self._grants.get(k, {}).get(user, 0) for k in chain)
        return user == self.owner or self._known[user, key] >= LEVELS[right]

    def forget(self, key: Key) -> None:
        if self._grants.pop(key, None):
            self._known.clear()
