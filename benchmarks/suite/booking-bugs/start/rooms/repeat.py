"""Repeating meetings."""

import calendar
from collections.abc import Collection
from datetime import date, timedelta

from .spans import Span


def weekly(first: Span, until: date, weekdays: Collection[int], every: int = 1) -> list[Span]:
    spans = []
    day = start = first.start.date()
    while day <= until:
        weeks = day.isocalendar().week - start.isocalendar().week
        if day.weekday() in weekdays and weeks % every == 0:
            spans.append(first.on(day))
        day += timedelta(days=1)
    return spans


def monthly(first: Span, until: date) -> list[Span]:
    spans = []
    day = first.start.date()
    while day <= until:
        spans.append(first.on(day))
        year, month = day.year + day.month // 12, day.month % 12 + 1
        day = date(year, month, min(day.day, calendar.monthrange(year, month)[1]))
    return spans
