"""What bookings cost."""

import math
from datetime import datetime

from .diary import Diary
from .spans import Span


def price(span: Span, hourly_cents: int, discount_percent: int = 0) -> int:
    quarters = math.ceil(span.length.total_seconds() / 900)
    return (quarters * hourly_cents * (100 - discount_percent) + 200) // 400


def invoice(diary: Diary, room: str, year: int, month: int, hourly_cents: int) -> int:
    period = Span(datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1))
    spans = [span for span in diary.during(room, period) if span.start >= period.start]
    return sum(price(span, hourly_cents) for span in spans)
