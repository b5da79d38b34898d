"""A stack with an optional capacity."""

from collections.abc import Iterable, Iterator
from typing import Any


class StackEmpty(IndexError):
    """There is no item to return."""


class StackFull(OverflowError):
    """There is no room for the items."""


class Stack:
    def __init__(self, capacity: int | None = None) -> None:
        if capacity is not None and capacity < 0:
            raise ValueError("capacity is negative")
        self._capacity = capacity
        self._items: list[Any] = []

    def push(self, item: Any) -> None:
        self.push_all([item])

    def push_all(self, items: Iterable[Any]) -> None:
        new = list(items)
        if self._capacity is not None and len(self) + len(new) > self._capacity:
            raise StackFull
        self._items += new

    def pop(self) -> Any:
        return self._not_empty().pop()

    def peek(self) -> Any:
        return self._not_empty()[-1]

    def minimum(self) -> Any:
        return min(self._not_empty())

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return reversed(self._items)

    def _not_empty(self) -> list[Any]:
        if not self._items:
            raise StackEmpty
        return self._items
