"""Late fees, by the library's lending policy."""

import calendar
from datetime import date, timedelta

DAILY_CENTS = {"book": 25, "film": 90}
CAP_CENTS = {"book": 650, "film": 1400}
GRACE_DAYS = 2
FULL_FEE_AGE = 14


def late_fee(kind: str, due: date, returned: date, age: int) -> int:
    if kind not in DAILY_CENTS:
        raise ValueError(f"unknown kind: {kind!r}")
    late = (returned - due).days
    if late <= GRACE_DAYS:
        return 0
    days = [due + timedelta(days=n + 1) for n in range(late)]
    charged = sum(day.weekday() != calendar.MONDAY for day in days)
    fee = min(charged * DAILY_CENTS[kind], CAP_CENTS[kind])
    return fee // 2 if age < FULL_FEE_AGE else fee


def total_owed(loans: list[tuple[str, date, date | None]], today: date, age: int) -> int:
    return sum(late_fee(kind, due, returned or today, age) for kind, due, returned in loans)
