"""Figures as people read them. What is unknown is a dash, never 0."""

from __future__ import annotations

from collections.abc import Callable

__all__ = [
    "amount",
    "counted",
    "dollars",
    "duration",
    "percent",
    "points",
    "signed",
    "size",
    "span",
]


def points(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def amount(size: float) -> str:
    """Show a number of points that the user set."""
    return f"{size:g} point{'s' * (size != 1)}"


def counted(number: int, noun: str, ending: str = "s") -> str:
    return f"{number} {noun}{ending * (number != 1)}"


def percent(share: float | None) -> str:
    """Show a share from 0 to 100. Only all is 100%, and only none is 0%."""
    if share is None:
        return "-"
    return f"{min(max(share, 1), 99) if 1e-9 < share < 100 - 1e-9 else share:.0f}%"


def dollars(cost: float | None) -> str:
    return "-" if cost is None else f"${cost:.{2 if cost >= 1 else 3}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.1f}s"


def size(count: int) -> str:
    """Show a number of bytes."""
    return f"{count / 1e6:.1f} MB" if count >= 1e5 else f"{count / 1e3:.1f} kB"


def signed(value: float | None, unit: Callable[[float], str] = points) -> str:
    """Show a difference. One that rounds to nothing keeps its sign: a verdict may hang on it."""
    if value is None:
        return "-"
    return ("" if abs(value) < 1e-9 else "+" if value > 0 else "-") + unit(abs(value))


def span(interval: tuple[float, float] | None, unit: Callable[[float], str] = signed) -> str:
    return " to ".join(map(unit, interval)) if interval else "-"
