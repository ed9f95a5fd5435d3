"""A group's weekly hours and holidays, by the clock on the wall."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ....engines.errors import PalmEdgeError
from .dates import clean_moment

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_MINUTES = 24 * 60
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_HOURS = re.compile(rf"([a-z,\s-]+?)\s+{_TIME}\s*-\s*{_TIME}", re.ASCII)


class Span(NamedTuple):
    """Minutes from the start of `day`, with Monday as 0. One that crosses midnight ends after 1440."""

    day: int
    start: int
    end: int

    def __str__(self) -> str:
        end = self.end if self.end <= DAY_MINUTES else self.end - DAY_MINUTES
        return f"{DAYS[self.day]} {self.start // 60:02}:{self.start % 60:02}-{end // 60:02}:{end % 60:02}"


WHOLE_WEEK = tuple(Span(day, 0, DAY_MINUTES) for day in range(7))


class Schedule(NamedTuple):
    spans: tuple[Span, ...] = WHOLE_WEEK
    holidays: tuple[str, ...] = ()

    def is_open(self, now: datetime) -> bool:
        """A holiday closes its whole day, and also the night that begins on it."""
        if now.date().isoformat() in self.holidays:
            return False
        day, minute = now.weekday(), now.hour * 60 + now.minute
        if any(span.day == day and span.start <= minute < span.end for span in self.spans):
            return True
        overnight = any(span.day == (day - 1) % 7 and minute + DAY_MINUTES < span.end for span in self.spans)
        return overnight and (now.date() - timedelta(days=1)).isoformat() not in self.holidays

    def includes(self, other: "Schedule") -> bool:
        """True if it is open whenever `other` is."""
        return set(self.holidays) <= set(other.holidays) and self._minutes() >= other._minutes()

    def _minutes(self) -> set[tuple[int, int]]:
        return {(span.day, minute) for span in self.spans for minute in range(span.start, span.end)}


ALWAYS, NEVER = Schedule(), Schedule(())


def parse_hours(texts: Iterable[str]) -> tuple[Span, ...]:
    """Each is like `mon-fri 08:00-18:00`, `sat,sun 22:00-06:00` or `daily 00:00-24:00`."""
    return tuple(sorted({span for text in texts for span in _spans(text)}))


def clean_holidays(days: Iterable[str]) -> tuple[str, ...]:
    holidays = sorted(set(map(clean_moment, days)))
    if timed := [day for day in holidays if "T" in day]:
        raise PalmEdgeError(f"a holiday is a whole day; write {timed[0]} as {timed[0][:10]}")
    return tuple(holidays)


def _spans(text: str) -> Iterator[Span]:
    mistake = PalmEdgeError(f"{text!r} are not hours; write them in quotes, as 'mon-fri 08:00-18:00'")
    if not (found := _HOURS.fullmatch(str(text).strip().lower())):
        raise mistake
    start, end = (int(found[at]) * 60 + int(found[at + 1]) for at in (2, 4))
    if start in (end, DAY_MINUTES):
        raise PalmEdgeError(f"{text!r} could mean all day or never; write all day as 00:00-24:00")
    for days in found[1].replace("daily", "mon-sun").split(","):
        names = [name.strip() for name in days.split("-")]
        if len(names) > 2 or not set(names) <= set(DAYS):
            raise mistake
        first, last = DAYS.index(names[0]), DAYS.index(names[-1])
        for step in range((last - first) % 7 + 1):
            yield Span((first + step) % 7, start, end if end > start else end + DAY_MINUTES)
