"""Errors, and checks of input."""


class StockError(Exception):
    """The operation is not possible."""


class OutOfStock(StockError):
    """Too few units are available."""


def clean_sku(sku: str) -> str:
    if not sku.strip():
        raise StockError("the SKU is empty")
    return sku.strip().upper()


def check_quantity(quantity: int) -> None:
    if type(quantity) is not int or quantity < 1:
        raise StockError(f"not a quantity: {quantity!r}")
