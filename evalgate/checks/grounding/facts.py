"""Hard facts in a text, each read so that its usual spellings compare equal."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from evalgate.checks.grounding import english
from evalgate.checks.grounding.patterns import FACT


class Fact(NamedTuple):
    kind: Literal["amount", "percent", "number", "when", "name"]
    text: str  # as it was written
    readings: tuple[str, ...] = ()  # in an output, the evidence must hold all the words of one of these
    implies: tuple[str, ...] = ()  # in the evidence, it supports these too
    values: tuple[Decimal, ...] = ()  # the likeliest first
    day: date | None = None


_WITH_POINT = re.compile(r"(?:\d{1,3}(?:,\d{2,3}){0,3},\d{3}|\d{0,15})(?:\.\d{1,18})?")
_WITH_COMMA = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){1,4}(?:,\d\d?)?|\d{1,15},\d\d?")
_DAY_SHIFT = re.compile(english.DAY_SHIFT, re.IGNORECASE)
_INTEGER = re.compile(r"\d+")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def take_facts(text: str) -> tuple[list[Fact], str]:
    """The facts in order, and the text that is left without them."""
    facts: list[Fact] = []
    known: dict[str, Fact] = {}

    def take(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        if match[0] not in known:
            known[match[0]] = _READERS[match.lastgroup](match)
        facts.append(known[match[0]])
        return "_"

    return facts, FACT.sub(take, text)


def find_facts(text: str) -> list[Fact]:
    return take_facts(text)[0]


def find_day_shifts(text: str) -> set[int]:
    """The days by which phrases such as `tomorrow` and `two weeks earlier` move a date."""
    shifts = set()
    for phrase in {match[0].lower() for match in _DAY_SHIFT.finditer(text)}:
        words = _words(phrase)
        number = next(
            (int(english.NUMERALS.get(word, word)) for word in words if word.isdecimal() or word in english.NUMERALS), 1
        )
        shifts.add(number * (7 if "week" in phrase else 1) * (1 if english.BACKWARDS.isdisjoint(words) else -1))
    return shifts


def _link(match: re.Match[str]) -> Fact:
    text = match[0].rstrip(".,;:!?")
    address = re.sub(r"^(https?://)?(www\.)?", "", text.lower()).rstrip("/")
    page = re.split("[?#]", address)[0].rstrip("/")
    host = page.partition("/")[0].rpartition("@")[2]
    return Fact("name", text, (address,), (page, host))


def _code(match: re.Match[str]) -> Fact:
    """`ORD-1001` is `ord_1001`, and people quote an id by its digits or its last four."""
    text = match[0].lower()
    parts = [*re.findall(r"\d{3,}", text), *_NOT_ALPHANUMERIC.split(text), text[-4:]]
    whole = _NOT_ALPHANUMERIC.sub("", text)
    return Fact("name", match[0], (re.sub(r"^v(?=\d)", "", whole),), tuple(parts))


def _phone(match: re.Match[str]) -> Fact:
    digits = _NOT_ALPHANUMERIC.sub("", match[0])
    return Fact("name", match[0], (digits, digits[-10:]), (digits[-4:],))


def _street(match: re.Match[str]) -> Fact:
    return Fact("name", match[0], (match[0].split()[0].lower(),))


def _calendar(match: re.Match[str]) -> Fact:
    return Fact("when", match[0], (match[0].lower(), match[0][:3].lower()))


def _iso_date(match: re.Match[str]) -> Fact:
    year, month, day = map(int, _INTEGER.findall(match[0]))
    return _date(match, year, [(month, day)])


def _short_date(match: re.Match[str]) -> Fact:
    first, second, *rest = map(int, _INTEGER.findall(match[0]))
    year = rest[0] + 2000 * (rest[0] < 100) if rest else None
    fact = _date(match, year, [(first, second), (second, first)])
    if rest:
        return fact
    # With no year it may be a ratio, such as 4/5.
    return fact._replace(
        readings=(*fact.readings, f"{first} {second}"), implies=(*fact.implies, str(first), str(second))
    )


def _named_date(match: re.Match[str]) -> Fact:
    month = next(number for number, name in enumerate(english.MONTHS, start=1) if name[:3] in match[0].lower())
    numbers = list(map(int, _INTEGER.findall(match[0])))
    year = numbers.pop() if numbers[-1] > 31 else None
    return _date(match, year, [(month, numbers[0] if numbers else None)])


def _date(match: re.Match[str], year: int | None, days: list[tuple[int, int | None]]) -> Fact:
    """`days` holds each month and day that it may mean. A day given with no year takes any year that was given."""
    readings: list[str] = []
    implies: list[str] = []
    whole = None
    for month, day in days:
        if year:
            readings += [f"{year}-{month}-{day}", f"yearless-{month}-{day} {year}"]
            implies += [f"{month}-{day}", f"{year}-{month}-None", str(year)]
        else:
            readings.append(f"{month}-{day}")
            implies.append(f"yearless-{month}-{day}")
        if 1 <= month <= 12:
            implies += [english.MONTHS[month - 1], str(day)]
        with suppress(ValueError):
            whole = date(year or 0, month, day or 0)
            implies.append(english.WEEKDAYS[whole.weekday()])
    return Fact("when", match[0].rstrip("T"), tuple(readings), tuple(implies), day=whole)


def _time(match: re.Match[str]) -> Fact:
    """A time that does not tell its half of the day, such as 5:30, agrees with either."""
    text = english.HOURS.get(match[0].lower(), match[0].lower())
    hour, minute, *_ = [*map(int, _INTEGER.findall(text)), 0]
    if "m" in text:
        hour = hour % 12 + 12 * ("p" in text)
    on_the_dial = f"{hour % 12 or 12}:{minute}"
    if "m" in text or text.startswith("0") or hour > 12:
        return Fact("when", match[0], (f"{hour}:{minute}h",), (on_the_dial,))
    return Fact("when", match[0], (on_the_dial,), (f"{hour}:{minute}h",))


def _number(match: re.Match[str]) -> Fact:
    digits, unit = match["digits"] or "", (match["unit"] or "").lower()
    values = _values(digits) if digits else [Decimal(sum(map(english.NUMERALS.__getitem__, _words(match["numeral"]))))]
    if not values:
        return _code(match)
    is_amount = match["before"] or match["after"]
    if power := english.POWERS_OF_TEN.get((match["scale"] or unit).strip().lower()):
        values = [value.scaleb(power) for value in values] + ([] if match["scale"] or is_amount else values)
    if is_amount:
        cents = (f"{values[0] * 100:.0f}",) if values[0] % 1 else ()
        return Fact("amount", match[0], cents, (digits,), tuple(values))
    if match["percent"]:
        return Fact("percent", match[0], values=(*values, values[0].scaleb(-2)))
    readings = (digits,) if digits.isdecimal() else ()
    implies = (digits[-4:], digits[-10:], digits + unit) if readings else ()
    return Fact("number", match[0], readings, implies, tuple(values))


def _words(numeral: str) -> list[str]:
    return _NOT_ALPHANUMERIC.split(numeral.lower())


def _values(digits: str) -> list[Decimal]:
    """`1,234.5`, `1.234,5` and `1 234,5` are one number. There is none in `10.0.0.1`."""
    digits = re.sub(r"[^\d.,]", "", digits)
    values = [Decimal(digits.replace(",", ""))] if _WITH_POINT.fullmatch(digits) else []
    if _WITH_COMMA.fullmatch(digits):
        values.append(Decimal(digits.replace(".", "").replace(",", ".")))
    return values


_READERS: dict[str, Callable[[re.Match[str]], Fact]] = {
    "uuid": _code,
    "url": _link,
    "email": _link,
    "site": _link,
    "iso_date": _iso_date,
    "short_date": _short_date,
    "named_date": _named_date,
    "time": _time,
    "calendar": _calendar,
    "street": _street,
    "phone": _phone,
    "number": _number,
    "code": _code,
}
