"""Figures as people read them. What is unknown is a dash, never 0."""

from __future__ import annotations

__all__ = ["dollars", "duration", "points"]


def points(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def dollars(cost: float | None) -> str:
    return "-" if cost is None else f"${cost:.{2 if cost >= 1 else 3}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.1f}s"
