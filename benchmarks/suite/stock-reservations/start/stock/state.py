"""What the events add up to."""

from collections import defaultdict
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

    def level(self, site: str, sku: str) -> Level:
        return self.levels.get((site, sku), Level())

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
            case _:
                raise ValueError(f"unknown event: {event}")

    def _merge(self, old: str, new: str) -> None:
        for site in [site for site, sku in self.levels if sku == old]:
            source, target = self.levels.pop((site, old)), self.levels[site, new]
            target.on_hand += source.on_hand
            target.quarantined += source.quarantined
            target.shipped += source.shipped
