"""The operations."""

from collections import Counter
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
        return level.on_hand - level.quarantined - self.reserved(site, sku)

    def reserved(self, site: str, sku: str) -> int:
        return self.state.reserved(site, clean_sku(sku))

    def reserve(self, order_id: str, site: str, lines: list[tuple[str, int]]) -> None:
        if not lines or order_id in self.state.orders:
            raise StockError(f"order {order_id} is empty or already reserved")
        totals: Counter[str] = Counter()
        for sku, quantity in lines:
            check_quantity(quantity)
            totals[clean_sku(sku)] += quantity
        for sku, quantity in totals.items():
            self._require(site, sku, quantity)
        self._record(kind="reserved", order=order_id, site=site, lines=dict(totals))

    def release(self, order_id: str) -> None:
        self._order(order_id)
        self._record(kind="released", order=order_id)

    def fulfil(self, order_id: str) -> None:
        site, lines = self._order(order_id)
        self.release(order_id)
        for sku, quantity in lines.items():
            self.ship(site, sku, quantity)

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
        self._require(source, sku, quantity)
        sku = clean_sku(sku)
        self._record(kind="adjusted", site=source, sku=sku, by=-quantity)
        self._record(kind="adjusted", site=target, sku=sku, by=quantity)

    def evacuate(self, source: str, target: str) -> None:
        """Transfer all the available stock of a site."""
        for site, sku in list(self.state.levels):
            if site == source and (spare := self.available(site, sku)):
                self.transfer(source, target, sku, spare)

    def merge_sku(self, old: str, new: str) -> None:
        """Two SKUs are one product: all that was recorded for `old` now belongs to `new`."""
        old, new = clean_sku(old), clean_sku(new)
        if old == new:
            raise StockError("the SKUs are the same")
        self._record(kind="merged", old=old, new=new)

    def _order(self, order_id: str) -> tuple[str, Counter[str]]:
        if order_id not in self.state.orders:
            raise StockError(f"order {order_id} has no open reservation")
        return self.state.orders[order_id]

    def _require(self, site: str, sku: str, quantity: int) -> None:
        check_quantity(quantity)
        if quantity > self.available(site, sku):
            raise OutOfStock(f"{site} has fewer than {quantity} of {sku}")

    def _record(self, **event: object) -> None:
        self.state.apply(event)
        self.events.append(event)
