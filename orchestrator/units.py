"""Formats figures for people to read. An unknown value is shown as a dash, never as 0."""

from __future__ import annotations

from collections.abc import Callable, Sequence

__all__ = [
    "amount",
    "counted",
    "dollars",
    "duration",
    "percent",
    "points",
    "signed",
    "size",
    "some_of",
    "span",
    "spending",
    "task_name",
    "times",
]


def points(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def amount(size: float) -> str:
    """Format a number of points that the user set, such as `5 points`."""
    return "1 point" if size == 1 else f"{size:g} points"


def counted(number: int, noun: str, ending: str = "s") -> str:
    """Format a count with its noun, such as `1 run` or `2 runs`."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}{ending}"


def percent(share: float | None) -> str:
    """Format a share from 0 to 100, without ever rounding it to 0% or 100%."""
    if share is None:
        return "-"
    if 1e-9 < share < 100 - 1e-9:
        share = min(max(share, 1), 99)
    return f"{share:.0f}%"


def dollars(cost: float | None) -> str:
    return "-" if cost is None else f"${cost:.{2 if cost >= 1 else 3}f}"


def times(ratio: float) -> str:
    """Format a ratio, such as `1.40` or `12`."""
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"


def spending(token_count: int | None, cost: float | None) -> str:
    """Format tokens with their cost, such as `1,200 tokens, $0.004`."""
    count = "unknown" if token_count is None else f"{token_count:,}"
    return f"{count} tokens, {'unknown cost' if cost is None else dollars(cost)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.1f}s"


def size(count: int) -> str:
    """Format a number of bytes."""
    return f"{count / 1e6:.1f} MB" if count >= 1e5 else f"{count / 1e3:.1f} kB"


def signed(value: float | None, unit: Callable[[float], str] = points) -> str:
    """Format a difference. It keeps its sign if it rounds to 0, as a verdict may depend on it."""
    if value is None:
        return "-"
    if abs(value) < 1e-9:
        return unit(abs(value))
    return ("+" if value > 0 else "-") + unit(abs(value))


def span(interval: tuple[float, float] | None, unit: Callable[[float], str] = signed) -> str:
    """Format an interval, such as `-1.0 to +4.5`."""
    return " to ".join(map(unit, interval)) if interval else "-"


def task_name(task: str | None) -> str:
    """Return a task's id, or a placeholder for the old runs that have none."""
    return task or "(no id)"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Return the first few names for a message, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(name[:200] for name in names[:most]) + more
