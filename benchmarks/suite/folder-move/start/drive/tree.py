"""Items and their sizes."""

from dataclasses import dataclass

from .errors import NotFound, OverQuota
from .paths import Key, ancestors, is_within


@dataclass
class Item:
    name: str
    is_folder: bool
    size: int = 0
    """For a folder, the sum of all the files inside it."""
    quota: int | None = None


class Tree:
    def __init__(self) -> None:
        self.items: dict[Key, Item] = {(): Item("", is_folder=True)}

    def get(self, key: Key) -> Item:
        if key not in self.items:
            raise NotFound("/".join(key))
        return self.items[key]

    def folder(self, key: Key) -> Item:
        if not self.get(key).is_folder:
            raise NotFound("/".join(key))
        return self.items[key]

    def path(self, key: Key) -> str:
        return "/".join(self.items[each].name for each in [*ancestors(key), key]) or "/"

    def below(self, top: Key) -> list[Key]:
        """Return an item's key and those of all that it holds."""
        return [key for key in self.items if is_within(key, top)]

    def check_room(self, key: Key, size: int) -> None:
        for above in ancestors(key):
            folder = self.items[above]
            if folder.quota is not None and folder.size + size > folder.quota:
                raise OverQuota(self.path(above))

    def add(self, key: Key, item: Item) -> None:
        self.check_room(key, item.size)
        self.items[key] = item
        self._grow(key, item.size)

    def remove(self, top: Key) -> None:
        self._grow(top, -self.items[top].size)
        for key in self.below(top):
            del self.items[key]

    def _grow(self, key: Key, size: int) -> None:
        for above in ancestors(key):
            self.items[above].size += size
