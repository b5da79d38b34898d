"""A sliding-window rate limiter."""

import math
from collections.abc import Callable, Hashable


class RateLimiter:
    def __init__(self, limit: int, window: float, clock: Callable[[], float]) -> None:
        if limit < 1 or window <= 0:
            raise ValueError("limit and window must be positive")
        self._limit = limit
        self._window = window
        self._clock = clock
        self._now = -math.inf
        self._spent: dict[Hashable, list[tuple[float, int]]] = {}

    def allow(self, key: Hashable, cost: int = 1) -> bool:
        if self._shortfall(key, cost) > 0:
            return False
        self._spent.setdefault(key, []).append((self._now + self._window, cost))
        return True

    def remaining(self, key: Hashable) -> int:
        self._now = max(self._now, self._clock())
        live = [(end, units) for end, units in self._spent.pop(key, []) if end > self._now]
        if live:
            self._spent[key] = live
        return self._limit - sum(units for _, units in live)

    def retry_after(self, key: Hashable, cost: int = 1) -> float:
        missing = self._shortfall(key, cost)
        wait = 0.0
        for end, units in self._spent.get(key, []):
            if missing > 0:
                missing -= units
                wait = end - self._now
        return wait

    def reset(self, key: Hashable) -> None:
        self._spent.pop(key, None)

    def active_keys(self) -> set[Hashable]:
        return {key for key in list(self._spent) if self.remaining(key) < self._limit}

    def _shortfall(self, key: Hashable, cost: int) -> int:
        if not 1 <= cost <= self._limit:
            raise ValueError(f"cost must be from 1 to {self._limit}")
        return cost - self.remaining(key)
