"""One test for each bug. Each also checks what worked before and lies near it."""

from datetime import date, datetime, timedelta

import pytest
from rooms.billing import invoice, price
from rooms.diary import Conflict, Diary
from rooms.repeat import monthly, weekly
from rooms.spans import Span, gaps, merge


def span(start, end, day="2026-03-02"):
    """From one hour to another, counted from the day's midnight."""
    midnight = datetime.fromisoformat(day)
    return Span(midnight + timedelta(hours=start), midnight + timedelta(hours=end))


def test_a_span_inside_another_does_not_shorten_it():
    assert merge([span(13, 14), span(10, 11), span(9, 13), span(15, 16)]) == [
        span(9, 14),
        span(15, 16),
    ]
    assert gaps(span(8, 18), [span(7, 12), span(9, 10), span(17, 19)]) == [span(12, 17)]
    diary = Diary()
    diary.book("red", span(9, 17))
    diary.book("blue", span(10, 11))
    assert diary.free(["red", "blue"], span(8, 18)) == [span(8, 9), span(17, 18)]


def test_monthly_returns_to_its_day():
    days = ["2027-12-31", "2028-01-31", "2028-02-29", "2028-03-31", "2028-04-30"]
    assert monthly(span(9, 10, days[0]), date(2028, 4, 30)) == [span(9, 10, day) for day in days]


def test_weeks_are_counted_across_the_new_year():
    days = ["2026-12-17", "2026-12-28", "2026-12-31", "2027-01-11", "2027-01-14"]
    assert weekly(span(9, 10, days[0]), date(2027, 1, 14), [0, 3], every=2) == [
        span(9, 10, day) for day in days
    ]


def test_a_booking_holds_its_room_past_midnight():
    diary = Diary()
    night = diary.book("red", span(22, 26))
    with pytest.raises(Conflict):
        diary.book("red", span(25, 27))
    diary.book("red", span(26, 27))
    diary.cancel(night)
    with pytest.raises(Conflict):
        diary.book("red", span(23, 28))
    assert diary.free(["red"], span(20, 30)) == [span(20, 26), span(27, 30)]


def test_ids_are_never_used_again():
    diary = Diary()
    ids = diary.book_series("red", [span(9, 10), span(10, 11), span(11, 12)])
    diary.cancel(ids[0])
    diary.cancel(ids[2])
    ids += [diary.book("blue", span(9, 10)), diary.book("blue", span(10, 11))]
    assert len(set(ids)) == 5
    assert diary.get(ids[1]).room == "red"
    with pytest.raises(KeyError):
        diary.cancel(ids[2])


def test_a_series_cannot_overlap_itself():
    diary = Diary()
    with pytest.raises(Conflict):
        diary.book_series("red", [span(9, 11), span(14, 15), span(10, 12)])
    assert diary.free(["red"], span(0, 24)) == [span(0, 24)]
    ids = diary.book_series("red", [span(10, 11), span(9, 10)])
    assert [diary.get(id).span for id in ids] == [span(10, 11), span(9, 10)]


def test_a_guest_joins_one_booking_of_a_series():
    diary = Diary()
    first, second = diary.book_series("red", [span(9, 10), span(11, 12)], ["host"])
    diary.invite(first, "visitor")
    diary.invite(first, "visitor")
    assert sorted(diary.get(first).guests) == ["host", "visitor"]
    assert list(diary.get(second).guests) == ["host"]


def test_a_refused_reschedule_keeps_the_booking():
    diary = Diary()
    mine = diary.book("red", span(9, 11))
    diary.book("red", span(13, 14))
    with pytest.raises(Conflict):
        diary.reschedule(mine, span(12, 14))
    assert diary.free(["red"], span(9, 14)) == [span(11, 13)]
    diary.reschedule(mine, span(10, 12))
    assert diary.free(["red"], span(9, 14)) == [span(9, 10), span(12, 13)]


def test_whole_days_are_charged():
    assert price(span(9, 34.1), 1000) == 25250
    assert price(span(0, 24), 1000, discount_percent=10) == 21600
    assert price(span(9, 9.25), 10) == 3


def test_a_booking_is_invoiced_in_one_month():
    diary = Diary()
    diary.book("red", span(12, 37, "2026-12-31"))
    diary.book("red", span(0, 1, "2026-12-01"))
    diary.book("red", span(9, 11, "2027-01-31"))
    diary.book("blue", span(9, 11, "2027-01-31"))
    assert invoice(diary, "red", 2027, 1, 100) == 200
    assert invoice(diary, "red", 2026, 11, 100) == 0
    assert invoice(diary, "red", 2026, 12, 100) == 100 + price(span(12, 37), 100)
