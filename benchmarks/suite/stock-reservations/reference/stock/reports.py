"""Figures for buyers."""

from collections import Counter

from .checks import clean_sku
from .warehouse import Warehouse


def to_reorder(warehouse: Warehouse, minimums: dict[str, int]) -> dict[str, int]:
    """Return what to buy so that each SKU has its minimum available, over all sites."""
    have: Counter[str] = Counter()
    for site, sku in warehouse.state.levels:
        have[sku] += warehouse.available(site, sku)
    wanted = {clean_sku(sku): minimum for sku, minimum in minimums.items()}
    return {sku: minimum - have[sku] for sku, minimum in wanted.items() if have[sku] < minimum}


def units_shipped(warehouse: Warehouse, sku: str) -> int:
    levels = warehouse.state.levels
    return sum(level.shipped for (_, each), level in levels.items() if each == clean_sku(sku))


def stock_value(warehouse: Warehouse, prices: dict[str, int]) -> int:
    """Return the price of all that is on hand. A SKU without a price counts as 0."""
    price = {clean_sku(sku): cents for sku, cents in prices.items()}
    levels = warehouse.state.levels
    return sum(level.on_hand * price.get(sku, 0) for (_, sku), level in levels.items())
