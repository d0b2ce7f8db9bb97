"""Hard facts in a text, each read so that its usual spellings compare equal."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from evalgate.checks.grounding import english


def _any_of(words: Iterable[str]) -> str:
    return "(?a:" + "|".join(sorted(words, key=len, reverse=True)) + ")"


_MONTH_NAMES = [*english.MONTHS, *(month[:3] for month in english.MONTHS), "sept"]
_MONTH = _any_of(_MONTH_NAMES) + r"\b"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b(?![:.,]\d)"
_YEAR = r"(?:19|20)\d\d\b"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?"
_MERIDIEM = r"\s?[ap](?:m\b|\.m\b\.?)"
_STREET = rf"(?-i:{_any_of(english.STREETS)})\b"
_SIGNS = "$€£¥₹"
_CURRENCY = rf"(?:[{_SIGNS}]|{_any_of(english.CURRENCIES)}(?![a-z]))"
_SPACED_DIGITS = r"\d{1,3}(?:[ '\u00a0\u202f]\d{3}(?!\d)){1,4}(?:[.,]\d{1,9})?"
_DIGITS = _SPACED_DIGITS + r"|\d{1,18}(?:[.,]\d{1,18}){0,6}|(?<!\.)\.\d{1,18}"
_SCALE = r"\s(?:hundred|thousand|million|billion)\b"
_UNIT = r"(?-i:[a-z]{1,12}|[A-Z]{2,3}|[kmg]Wh?|(?(before)[KMB]|(?!)))"
_WITH_DIGIT = r"[a-z]*+\d[a-z0-9]*+"
_NUMERAL = rf"{_any_of(english.TENS)}(?:[- ]{_any_of(english.UNITS[1:10])})?|{_any_of(english.UNITS)}"

# The first that fits wins. Every repeat is bounded or possessive, so a scan takes linear time.
_PATTERNS = {
    "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "url": r"(?:https?://|www\.)[^\s<>\"'`)\]|*\u3000-\u9fff\uff00-\uffef]++",
    "email": r"[a-z0-9][\w.+-]{0,63}+@[a-z0-9-]{1,63}+(?:\.[a-z0-9-]{1,63}+){1,8}",
    "site": r"(?:[a-z0-9-]{1,63}+\.){1,4}(?-i:com|org|net|io|gov|edu|dev|app)\b(?:/[\w/.?=&%#-]*+)?",
    "iso_date": r"\d{4}[-/.年\u2011]\d\d?[-/.月\u2011]\d\d?(?!\d)(?:T(?=\d))?",
    "short_date": r"\d\d?/\d\d?(?:/\d{4}|/\d\d)?(?![\d/])|\d\d?[.-]\d\d?[.-]\d{4}(?!\d)|\d\d?月\d\d?",
    "named_date": (
        rf"(?:{_DAY}[ -](?:of )?(?!(?-i:may) [a-z]){_MONTH}|{_MONTH}\.?\s(?:the )?{_DAY})(?:[, -] ?{_YEAR})?"
        rf"|{_MONTH},? {_YEAR}"
    ),
    "time": (
        rf"{_CLOCK}(?:{_MERIDIEM})?(?!\d)|\d\d?(?:\.\d\d)?{_MERIDIEM}|{_any_of(english.HOURS)}\b"
        rf"|\d\d?(?= ?(?:[-\u2013]|to|and) ?\d\d?(?::\d\d)?{_MERIDIEM})"
    ),
    "calendar": _any_of([*english.WEEKDAYS, *(f"(?-i:{m.title()})" for m in english.MONTHS if m != "may")]) + r"\b",
    "street": rf"(?-i:[A-Z][a-z]{{1,30}}+) {_STREET}",
    "phone": r"(?:\+\d{1,3}[ .-]?)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?!\d)|\+\d(?:[ -]?\d){7,14}+",
    "number": (
        rf"(?P<before>{_CURRENCY}\s?)?(?:(?P<digits>{_DIGITS})|(?P<numeral>{_NUMERAL})\b)(?P<scale>{_SCALE})?"
        rf"(?:(?P<percent>\s?(?:%|per ?cent\b))|(?P<after>\s?{_CURRENCY}(?!\s?\d))|(?P<unit>{_UNIT})?(?![a-z0-9_]))"
    ),
    "code": rf"(?:(?-i:[A-Z]{{1,8}}-)|(?:[a-z]{{1,30}}+_){{1,5}})?{_WITH_DIGIT}(?:_[a-z0-9]++|[.-]{_WITH_DIGIT})*+",
}
# Most of a text is ordinary words, which are passed over without trying every pattern on each.
_TELLING = _any_of([*_MONTH_NAMES, *english.WEEKDAYS, *english.CURRENCIES, *english.NUMERALS, *english.HOURS])
_ORDINARY = rf"(?:(?=[a-z]++[.,]?\s)(?!{_TELLING}\b)[a-z]++[.,]?\s++(?!{_STREET}))++"
_START = rf"(?:(?<![a-z0-9À-ÖØ-ɏ])(?=[a-z]|[+(.]?\d)|(?<=\dT)(?=\d)|(?=[{_SIGNS}]\s?\.?\d))"
_ANY_PATTERN = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())

FACT = re.compile(rf"{_START}(?:{_ORDINARY}|{_ANY_PATTERN})", re.IGNORECASE)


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
