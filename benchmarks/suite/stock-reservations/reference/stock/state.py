"""What the events add up to."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

Event = dict[str, Any]


@dataclass
class Level:
    on_hand: int = 0
    quarantined: int = 0
    shipped: int = 0


class State:
    def __init__(self) -> None:
        self.levels: defaultdict[tuple[str, str], Level] = defaultdict(Level)
        self.orders: dict[str, tuple[str, Counter[str]]] = {}

    def level(self, site: str, sku: str) -> Level:
        return self.levels.get((site, sku), Level())

    def reserved(self, site: str, sku: str) -> int:
        return sum(lines[sku] for where, lines in self.orders.values() if where == site)

    def apply(self, event: Event) -> None:
        match event:
            case {"kind": "opened", "site": site, "sku": sku, "level": level}:
                self.levels[site, sku] = Level(**level)
            case {"kind": "adjusted", "site": site, "sku": sku, "by": change}:
                self.levels[site, sku].on_hand += change
            case {"kind": "quarantined", "site": site, "sku": sku, "by": change}:
                self.levels[site, sku].quarantined += change
            case {"kind": "shipped", "site": site, "sku": sku, "quantity": quantity}:
                self.levels[site, sku].on_hand -= quantity
                self.levels[site, sku].shipped += quantity
            case {"kind": "merged", "old": old, "new": new}:
                self._merge(old, new)
            case {"kind": "reserved", "order": order, "site": site, "lines": lines}:
                self.orders[order] = (site, Counter(lines))
            case {"kind": "released", "order": order}:
                del self.orders[order]
            case _:
                raise ValueError(f"unknown event: {event}")

    def _merge(self, old: str, new: str) -> None:
        for site in [site for site, sku in self.levels if sku == old]:
            source, target = self.levels.pop((site, old)), self.levels[site, new]
            target.on_hand += source.on_hand
            target.quarantined += source.quarantined
            target.shipped += source.shipped
        for _, lines in self.orders.values():
            if old in lines:
                lines[new] += lines.pop(old)
