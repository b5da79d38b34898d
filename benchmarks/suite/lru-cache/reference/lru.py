"""A cache that evicts the least recently used entry."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any


class LRUCache:
    def __init__(self, capacity: int, on_evict: Callable[[Any, Any], object] | None = None) -> None:
        self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._on_evict = on_evict
        self.resize(capacity)

    def put(self, key: Hashable, value: Any) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        self._evict()

    def get(self, key: Hashable, default: Any = None) -> Any:
        if key not in self._entries:
            self.misses += 1
            return default
        self.hits += 1
        self._entries.move_to_end(key)
        return self._entries[key]

    def peek(self, key: Hashable, default: Any = None) -> Any:
        return self._entries.get(key, default)

    def keys(self) -> list[Hashable]:
        return list(self._entries)

    def remove(self, key: Hashable) -> bool:
        found = key in self._entries
        self._entries.pop(key, None)
        return found

    def resize(self, capacity: int) -> None:
        if capacity < 1:
            raise ValueError("capacity is below 1")
        self._capacity = capacity
        self._evict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def _evict(self) -> None:
        while len(self._entries) > self._capacity:
            key, value = self._entries.popitem(last=False)
            if self._on_evict is not None:
                self._on_evict(key, value)
