"""The operations."""

from collections.abc import Iterable

from .checks import OutOfStock, StockError, check_quantity, clean_sku
from .state import Event, State


class Warehouse:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self.state = State()
        for event in events:
            self._record(**event)

    def on_hand(self, site: str, sku: str) -> int:
        return self.state.level(site, clean_sku(sku)).on_hand

    def available(self, site: str, sku: str) -> int:
        level = self.state.level(site, clean_sku(sku))
        return level.on_hand - level.quarantined

    def receive(self, site: str, sku: str, quantity: int) -> None:
        check_quantity(quantity)
        self._record(kind="adjusted", site=site, sku=clean_sku(sku), by=quantity)

    def ship(self, site: str, sku: str, quantity: int) -> None:
        self._require(site, sku, quantity)
        self._record(kind="shipped", site=site, sku=clean_sku(sku), quantity=quantity)

    def quarantine(self, site: str, sku: str, quantity: int) -> None:
        self._require(site, sku, quantity)
        self._record(kind="quarantined", site=site, sku=clean_sku(sku), by=quantity)

    def clear_quarantine(self, site: str, sku: str) -> None:
        sku = clean_sku(sku)
        held = self.state.level(site, sku).quarantined
        if held:
            self._record(kind="quarantined", site=site, sku=sku, by=-held)

    def transfer(self, source: str, target: str, sku: str, quantity: int) -> None:
        check_quantity(quantity)
        sku = clean_sku(sku)
        level = self.state.level(source, sku)
        if quantity + level.quarantined > level.on_hand:
            raise OutOfStock(f"{source} cannot spare {quantity} of {sku}")
        self._record(kind="adjusted", site=source, sku=sku, by=-quantity)
        self._record(kind="adjusted", site=target, sku=sku, by=quantity)

    def evacuate(self, source: str, target: str) -> None:
        """Transfer all the available stock of a site."""
        for (site, sku), level in list(self.state.levels.items()):
            if site == source and level.on_hand > level.quarantined:
                self.transfer(source, target, sku, level.on_hand - level.quarantined)

    def merge_sku(self, old: str, new: str) -> None:
        """Two SKUs are one product: all that was recorded for `old` now belongs to `new`."""
        old, new = clean_sku(old), clean_sku(new)
        if old == new:
            raise StockError("the SKUs are the same")
        self._record(kind="merged", old=old, new=new)

    def _require(self, site: str, sku: str, quantity: int) -> None:
        check_quantity(quantity)
        if quantity > self.available(site, sku):
            raise OutOfStock(f"{site} has fewer than {quantity} of {sku}")

    def _record(self, **event: object) -> None:
        self.state.apply(event)
        self.events.append(event)
