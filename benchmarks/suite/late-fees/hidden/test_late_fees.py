"""The first three tests follow from the prompt, and the others from the brief."""

from datetime import date, timedelta

import pytest
from fees import late_fee, total_owed

MONDAY, TUESDAY, SATURDAY = date(2026, 3, 2), date(2026, 3, 3), date(2026, 3, 7)


def fee(days_late, kind="book", due=TUESDAY, age=30):
    return late_fee(kind, due, due + timedelta(days=days_late), age)


def test_only_late_items_cost():
    assert [fee(-9), fee(0), fee(0, "film")] == [0, 0, 0]
    assert fee(60) > 0


def test_an_unknown_kind_is_refused_even_on_time():
    with pytest.raises(ValueError):
        fee(0, "map")


def test_items_still_out_count_until_today():
    today = TUESDAY + timedelta(days=18)
    loans = [("film", TUESDAY, None), ("book", TUESDAY, TUESDAY)]
    assert total_owed(loans, today, 30) == fee(18, "film") > 0
    assert total_owed([], today, 30) == 0


def test_the_grace_period_is_two_days():
    assert [fee(days) > 0 for days in (1, 2, 3)] == [False, False, True]


def test_after_the_grace_period_all_days_are_charged():
    assert [fee(3), fee(4, "film")] == [75, 360]


def test_a_closed_day_uses_up_grace():
    assert [fee(2, due=SATURDAY), fee(3, due=SATURDAY)] == [0, 50]


def test_mondays_alone_are_not_charged():
    added = [fee(days) - fee(days - 1) for days in range(8, 15)]
    assert added == [25, 25, 25, 25, 25, 0, 25]


def test_a_due_date_on_a_monday_stays():
    assert fee(3, due=MONDAY) == 75


def test_each_kind_has_its_cap():
    assert [fee(200), fee(200, "film")] == [650, 1400]


def test_a_total_has_no_cap():
    assert total_owed([("book", TUESDAY, None)] * 4, date(2027, 3, 3), 30) == 2600


def test_children_are_those_under_fourteen():
    full = fee(12, "film")
    assert [fee(12, "film", age=age) for age in (13, 14, 80)] == [full // 2, full, full]


def test_a_childs_fee_is_halved_last_and_rounded_down():
    assert [fee(3, age=8), fee(200, age=8)] == [37, 325]
