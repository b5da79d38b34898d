"""Stretches of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta


@dataclass(frozen=True, order=True)
class Span:
    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError("a span ends after its start")

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def on(self, day: date) -> "Span":
        """Return a span of the same length and time of day."""
        start = datetime.combine(day, self.start.time())
        return Span(start, start + self.length)

    def days(self) -> list[date]:
        """Return the dates that the span touches."""
        return [self.start.date() + timedelta(days=n) for n in range(self.length.days + 1)]


def merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, span.end)
        else:
            merged.append(span)
    return merged


def gaps(window: Span, busy: Iterable[Span]) -> list[Span]:
    found = []
    cursor = window.start
    for span in merge(span for span in busy if span.overlaps(window)):
        if cursor < span.start:
            found.append(Span(cursor, span.start))
        cursor = span.end
    if cursor < window.end:
        found.append(Span(cursor, window.end))
    return found
