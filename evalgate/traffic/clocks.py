"""Whether a date or a time in a request was the clock's when it was sent, or one that somebody typed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product
from time import localtime, time
from typing import Self

_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTH, _WEEKDAY = ("|".join(f"{name[:3]}(?:{name[3:]})?" for name in names) for names in (_MONTHS, _WEEKDAYS))
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?(\s?[AaPp][Mm]\b)?"
_EPOCH = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
_ZONE = r"[A-Z]{1,4}T|UTC|Z|\+\d\d:?\d\d|-\d{4}|[A-Z][a-z]+/[A-Z]\w+"
MOMENT = (
    rf"(?<=:\d\d(?: ?[AaPp][Mm])? ?\(?)(?:{_ZONE})\b"
    rf"|(?<![\d.])(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-./]\d\d?[-./]\d{{4}}|{_TIME}|{_EPOCH}"
    rf"|{_DAY} (?:of )?(?:{_MONTH})\b(?:,? \d{{4}})?)(?!\d)"
    rf"|\b(?:(?:{_MONTH})(?: +{_DAY}\b(?!:)(?:,? \d{{4}})?| \d{{4}})|{_WEEKDAY})\b"
)
_ZONES = range(-12 * 3600, 14 * 3600 + 1, 1800)
_SECONDS_A_DAY = 86_400

Zones = tuple[int, int]  # the seconds east of UTC, then and now


@dataclass(slots=True, kw_only=True)
class Clock:
    """When a trial's agent could have read the time: while it was started, and during the trial. A stored format."""

    spans: list[tuple[float, float]] = field(default_factory=list)
    zone: int = 0  # the machine's

    @classmethod
    def starting(cls, earlier: Sequence[tuple[float, float]] = ()) -> Self:
        return cls(spans=[*earlier, (time(), time())], zone=localtime().tm_gmtoff)

    def tick(self) -> None:
        self.spans[-1:] = [(first, time()) for first, _ in self.spans[-1:]]

    def zones_of(self, value: str, *, is_placed: bool) -> set[int]:
        """Those in which the clock showed this time of day. A timestamp is in UTC.

        One typed time in fifteen is the clock's somewhere, so a far zone needs seconds, or that the time `is_placed`.
        """
        if re.fullmatch(_EPOCH, value):
            seconds = int(value[:10])
            return {0} if any(int(first) <= seconds <= last + 1 for first, last in self.spans) else set()
        if not (parts := re.fullmatch(_TIME, value)):
            return set()
        hours = int(parts[1]) % 12 + 12 * ("p" in parts[5].lower()) if parts[5] else int(parts[1])
        shown, step = hours * 3600 + int(parts[2]) * 60 + int(parts[3] or 0), 1 if parts[3] else 60
        return {
            zone
            for zone, (first, last) in product(_ZONES if is_placed or parts[3] else (0, self.zone), self.spans)
            if (shown - zone - first + step) % _SECONDS_A_DAY <= last - first + step
        }

    def layouts_of(self, date: str, zone: int) -> set[tuple[str, ...]]:
        """Each way to read the text as the clock's date, such as year, `-`, month, `-`, day."""
        tokens = re.findall(r"\d+|[A-Za-z]+|[^\w ]", date)
        days = {datetime.fromtimestamp(moment + zone, UTC) for span in self.spans for moment in span}
        layouts = (each for day in days for each in product(*(_meanings(token, day) for token in tokens)))
        return {each for each in layouts if each.count("day") <= 1 and sum("month" in part for part in each) <= 1}

    def shows(self, value: str, *, is_placed: bool = False) -> bool:
        is_its_time = bool(self.zones_of(value, is_placed=is_placed))
        return is_its_time or any(self.layouts_of(value, zone) for zone in (0, self.zone))


def _meanings(token: str, day: datetime) -> Iterator[str]:
    month, weekday = _MONTHS[day.month - 1], _WEEKDAYS[day.weekday()]
    if token in ("st", "nd", "rd", "th", "of") or not token.isalnum():
        yield "" if token.isalpha() else token
    fields = {"year": day.year, "month": day.month, "day": day.day}
    names = {"name of month": month, "short month": month[:3], "weekday": weekday, "short weekday": weekday[:3]}
    yield from (part for part, value in (fields | names).items() if token.lstrip("0") == str(value))


def is_a_date(value: str) -> bool:
    return not re.fullmatch(f"{_TIME}|{_EPOCH}|{_ZONE}", value)


def is_a_zone(value: str) -> bool:
    return bool(re.fullmatch(_ZONE, value))


def place_a_time(moments: Iterable[str]) -> bool:
    """Whether those of one line hold a date or a zone."""
    return any(is_a_date(each) or is_a_zone(each) for each in moments)


def are_the_clocks(pairs: Sequence[tuple[str, str]], then: Clock, now: Clock) -> bool:
    """Whether each old and new value of one line shows its own clock, in the same form and time zone."""
    # Yesterday's date is today's somewhere, so a date's zone is UTC, the machine's, or that of a time beside it.
    zones = {(0, 0), (then.zone, now.zone)}
    is_placed = place_a_time(old for old, _ in pairs)
    for old, new in (pair for pair in pairs if not is_a_date(pair[0])):
        before, today = then.zones_of(old, is_placed=is_placed), now.zones_of(new, is_placed=is_placed)
        its = {(zone, zone) for zone in before & today} | ({(then.zone, now.zone)} & set(product(before, today)))
        if old != new and not (its and _form(old) == _form(new)):
            return False
        zones |= its
    dates = [(old, new) for old, new in pairs if is_a_date(old) and old != new]
    if dates and all(old.isalpha() for old, _ in dates):  # one day in seven, any weekday is the clock's
        return False
    return all(_is_the_date(old, new, then, now, zones) for old, new in dates)


def _is_the_date(old: str, new: str, then: Clock, now: Clock, zones: Collection[Zones]) -> bool:
    return any(then.layouts_of(old, before) & now.layouts_of(new, today) for before, today in zones)


def _form(value: str) -> tuple[int, bool, int]:
    """A fraction is left out, since some languages drop one that is zero."""
    return value.count(":"), value[-1].isalpha(), 0 if ":" in value else len(value.partition(".")[0])
