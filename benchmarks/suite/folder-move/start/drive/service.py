"""The operations of a drive."""

from .access import Access
from .errors import AlreadyExists, Denied, InvalidPath, OverQuota
from .links import Links
from .paths import Key, key_of, split
from .search import Index
from .tree import Item, Tree


class Drive:
    def __init__(self, owner: str) -> None:
        self._tree = Tree()
        self._access = Access(owner)
        self._links = Links()
        self._index = Index()

    def make_folder(self, user: str, path: str) -> None:
        self._create(user, path, is_folder=True, size=0)

    def upload(self, user: str, path: str, size: int) -> None:
        self._create(user, path, is_folder=False, size=size)

    def delete(self, user: str, path: str) -> None:
        top = key_of(path)
        if not top:
            raise InvalidPath(path)
        self._tree.get(top)
        self._require(user, top[:-1], "write")
        for key in self._tree.below(top):
            self._access.forget(key)
            self._links.forget(key)
            self._index.forget(key)
        self._tree.remove(top)

    def names(self, user: str, path: str) -> list[str]:
        """Return the sorted names in a folder."""
        top = self._find(user, path, "read")
        return sorted(
            item.name for key, item in self._tree.items.items() if key and key[:-1] == top
        )

    def size(self, user: str, path: str) -> int:
        return self._tree.get(self._find(user, path, "read")).size

    def set_quota(self, user: str, path: str, quota: int) -> None:
        folder = self._tree.folder(self._find(user, path, "write"))
        if folder.size > quota:
            raise OverQuota(path)
        folder.quota = quota

    def grant(self, user: str, path: str, to: str, right: str) -> None:
        self._access.grant(to, self._find(user, path, "write"), right)

    def can(self, user: str, path: str, right: str) -> bool:
        key = key_of(path)
        return key in self._tree.items and self._access.allows(user, key, right)

    def link(self, user: str, path: str) -> str:
        """Return the item's one link."""
        return self._links.token(self._find(user, path, "write"))

    def open_link(self, token: str) -> str:
        """Return the path of a link's item."""
        return self._tree.path(self._links.resolve(token))

    def search(self, user: str, word: str) -> list[str]:
        """Return the sorted paths of the readable items whose name has the word."""
        found = self._index.find(word)
        return sorted(self._tree.path(k) for k in found if self._access.allows(user, k, "read"))

    def _create(self, user: str, path: str, is_folder: bool, size: int) -> None:
        key = key_of(path)
        self._tree.folder(key[:-1])
        self._require(user, key[:-1], "write")
        if key in self._tree.items:
            raise AlreadyExists(path)
        self._tree.add(key, Item(split(path)[-1], is_folder, size))
        self._index.add(key)

    def _find(self, user: str, path: str, right: str) -> Key:
        key = key_of(path)
        self._tree.get(key)
        self._require(user, key, right)
        return key

    def _require(self, user: str, key: Key, right: str) -> None:
        if not self._access.allows(user, key, right):
            raise Denied(f"{user} may not {right} {self._tree.path(key)}")
