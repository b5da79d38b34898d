"""Saving and loading."""

import json
from dataclasses import asdict

from .warehouse import Warehouse


def dumps(warehouse: Warehouse, history: bool = True) -> str:
    """Return the warehouse as text. Without its history, the text is much shorter."""
    events = warehouse.events
    if not history:
        events = [
            {"kind": "opened", "site": site, "sku": sku, "level": asdict(level)}
            for (site, sku), level in warehouse.state.levels.items()
        ]
    return "".join(json.dumps(event) + "\n" for event in events)


def loads(text: str) -> Warehouse:
    return Warehouse(json.loads(line) for line in text.splitlines())
