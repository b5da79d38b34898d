"""The bookings of all rooms."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from .spans import Span, gaps


class Conflict(Exception):
    """The room is taken."""


@dataclass
class Booking:
    room: str
    span: Span
    guests: list[str]


class Diary:
    def __init__(self) -> None:
        self._bookings: dict[int, Booking] = {}
        self._by_day: defaultdict[tuple[str, date], set[int]] = defaultdict(set)

    def book(self, room: str, span: Span, guests: Iterable[str] = ()) -> int:
        return self.book_series(room, [span], guests)[0]

    def book_series(
        self, room: str, spans: Iterable[Span], guests: Iterable[str] = ()
    ) -> list[int]:
        wanted, invited = list(spans), list(guests)
        for span in wanted:
            self._check(room, span)
        ids = []
        for span in wanted:
            ids.append(len(self._bookings) + 1)
            self._store(ids[-1], Booking(room, span, invited))
        return ids

    def get(self, id: int) -> Booking:
        return self._bookings[id]

    def invite(self, id: int, guest: str) -> None:
        guests = self.get(id).guests
        if guest not in guests:
            guests.append(guest)

    def reschedule(self, id: int, span: Span) -> None:
        booking = self.get(id)
        self.cancel(id)  # Or it could be in its own way.
        self._check(booking.room, span)
        booking.span = span
        self._store(id, booking)

    def cancel(self, id: int) -> None:
        booking = self._bookings.pop(id)
        for day in booking.span.days():
            self._by_day[booking.room, day].discard(id)

    def during(self, room: str, window: Span) -> list[Span]:
        """Return the room's booked spans that overlap the window."""
        ids = {id for day in window.days() for id in self._by_day[room, day]}
        spans = (self.get(id).span for id in ids)
        return sorted(span for span in spans if span.overlaps(window))

    def free(self, rooms: Iterable[str], window: Span) -> list[Span]:
        return gaps(window, [span for room in rooms for span in self.during(room, window)])

    def _check(self, room: str, span: Span) -> None:
        if self.during(room, span):
            raise Conflict(f"{room} is taken between {span.start} and {span.end}")

    def _store(self, id: int, booking: Booking) -> None:
        self._bookings[id] = booking
        for day in booking.span.days():
            self._by_day[booking.room, day].add(id)
