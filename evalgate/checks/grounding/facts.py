"""Hard facts in a text, each read so that its usual spellings compare equal."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from evalgate.checks.grounding import english


class Fact(NamedTuple):
    kind: Literal["amount", "percent", "number", "when", "name"]
    text: str  # as it was written
    start: int
    readings: tuple[str, ...] = ()  # in an output, the evidence must hold one of these
    implies: tuple[str, ...] = ()  # in the evidence, it supports these too
    values: tuple[Decimal, ...] = ()  # the likeliest first


def _any_of(words: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(words, key=len, reverse=True)) + ")"


_MONTHS = [month[:3] for month in english.MONTHS]
_SPELLED = {word: value for value, word in enumerate(english.UNITS)} | {
    word: 10 * value for value, word in enumerate(english.TENS, start=2)
}

_MONTH = _any_of([*english.MONTHS, *_MONTHS, "sept"]) + r"\b"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b(?![:.,]\d)"
_YEAR = r"(?:19|20)\d\d\b"
_MERIDIEM = r"\s?[ap](?:m\b|\.m\b\.?)"
_SIGN = "[$€£¥₹]"
_CURRENCY = rf"(?:{_SIGN}|{_any_of(english.CURRENCIES)}(?![a-z]))"
_DIGITS = r"\d{1,3}(?:[ '\u00a0\u202f]\d{3}(?!\d)){1,5}(?:[.,]\d{1,9})?|\d{1,18}(?:[.,]\d{1,18}){0,6}|(?<!\.)\.\d{1,18}"
_SCALE = r"\s(?:hundred|thousand|million|billion)\b"
_UNIT = r"(?-i:[a-z]{1,12}|[A-Z]{2,3}|[kmg]Wh?)"
_NUMERAL = rf"{_any_of(english.TENS)}(?:[- ]{_any_of(english.UNITS[1:10])})?|{_any_of(english.UNITS)}"

# The first that fits wins. Each repeat is bounded or is never given back, so that a scan takes linear time.
_PATTERNS = {
    "url": r"(?:https?://|www\.)[^\s<>\"'`)\]|*\u3000-\u9fff\uff00-\uffef]++",
    "email": r"[a-z0-9][\w.+-]{0,63}+@[a-z0-9-]{1,63}+(?:\.[a-z0-9-]{1,63}+){1,8}",
    "site": r"(?:[a-z0-9-]{1,63}+\.){1,4}(?-i:com|org|net|io|gov|edu|dev|app)\b(?:/[\w/.?=&%#-]*+)?",
    "iso_date": r"\d{4}[-/.年\u2011]\d\d?[-/.月\u2011]\d\d?(?!\d)(?:T(?=\d))?",
    "short_date": r"\d\d?/\d\d?(?:/\d{4}|/\d\d)?(?![\d/])|\d\d?[.-]\d\d?[.-]\d{4}(?!\d)|\d\d?月\d\d?",
    "named_date": (
        rf"(?:{_DAY}[ -](?:of )?(?!(?-i:may) [a-z]){_MONTH}|{_MONTH}\.?\s(?:the )?{_DAY})(?:[, -] ?{_YEAR})?"
        rf"|{_MONTH},? {_YEAR}"
    ),
    "time": rf"\d\d?:\d\d(?::\d\d(?:\.\d{{1,9}})?)?(?:{_MERIDIEM})?(?!\d)|\d\d?(?:\.\d\d)?{_MERIDIEM}|(?:noon|midnight)\b",
    "calendar": _any_of([*english.WEEKDAYS, *(f"(?-i:{m.title()})" for m in english.MONTHS if m != "may")]) + r"\b",
    "street": rf"(?-i:[A-Z][a-z]{{1,30}}+ {_any_of(english.STREETS)})\b",
    "phone": r"(?:\+\d{1,3}[ .-]?)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?!\d)|\+\d(?:[ -]?\d){7,14}+",
    "number": (
        rf"(?P<before>{_CURRENCY}\s?)?(?:(?P<digits>{_DIGITS})|(?P<numeral>{_NUMERAL})\b)(?P<scale>{_SCALE})?"
        rf"(?:(?P<percent>\s?(?:%|per ?cent\b))|(?P<after>\s?{_CURRENCY}(?!\s?\d))|(?P<unit>{_UNIT})?(?![a-z0-9_]))"
    ),
    "code": r"(?:(?-i:[A-Z]{1,8}-)|(?:[a-z]{1,30}+_){1,5})?[a-z]*+\d[a-z0-9]*+(?:_[a-z0-9]++|[.-][a-z]*+\d[a-z0-9]*+)*+",
}
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FACT = re.compile(
    rf"(?:(?<![a-z0-9])|(?<=\dT)|(?={_SIGN}))(?=[a-z\d+(.]|{_SIGN})"
    rf"(?:(?P<uuid>{_UUID})|" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()) + ")",
    re.IGNORECASE,
)
_INTEGER = re.compile(r"\d+")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def find_facts(text: str) -> Iterator[Fact]:
    for match in _FACT.finditer(text):
        yield _READERS[str(match.lastgroup)](match)


def _link(match: re.Match[str]) -> Fact:
    text = match[0].rstrip(".,;:!?")
    address = re.sub(r"^(https?://)?(www\.)?", "", text.lower()).rstrip("/")
    page = re.split("[?#]", address)[0].rstrip("/")
    host = page.partition("/")[0].rpartition("@")[2]
    return Fact("name", text, match.start(), (address,), (page, host))


def _code(match: re.Match[str]) -> Fact:
    """`ORD-1001` is `ord_1001`, and people quote an id by its digits or its last four."""
    text = match[0].lower()
    parts = [*_INTEGER.findall(text), *_NOT_ALPHANUMERIC.split(text), text[-4:]]
    whole = _NOT_ALPHANUMERIC.sub("", text)
    return Fact("name", match[0], match.start(), (re.sub(r"^v(?=\d)", "", whole),), tuple(parts))


def _phone(match: re.Match[str]) -> Fact:
    digits = _NOT_ALPHANUMERIC.sub("", match[0])
    return Fact("name", match[0], match.start(), (digits, digits[-10:]), (digits[-4:],))


def _street(match: re.Match[str]) -> Fact:
    return Fact("name", match[0], match.start(), (match[0].split()[0].lower(),))


def _calendar(match: re.Match[str]) -> Fact:
    return Fact("when", match[0], match.start(), (match[0].lower(), match[0][:3].lower()))


def _iso_date(match: re.Match[str]) -> Fact:
    year, month, day = map(int, _INTEGER.findall(match[0]))
    return _date(match, year, [(month, day)])


def _short_date(match: re.Match[str]) -> Fact:
    first, second, *rest = map(int, _INTEGER.findall(match[0]))
    year = rest[0] + 2000 * (rest[0] < 100) if rest else None
    fact = _date(match, year, [(first, second), (second, first)])
    # With no year it may be a ratio, such as 4/5.
    return fact if rest else fact._replace(kind="number", values=(Decimal(first), Decimal(second)))


def _named_date(match: re.Match[str]) -> Fact:
    month = next(number for number, name in enumerate(_MONTHS, start=1) if name in match[0].casefold())
    numbers = list(map(int, _INTEGER.findall(match[0])))
    year = numbers.pop() if numbers[-1] > 31 else None
    return _date(match, year, [(month, numbers[0] if numbers else None)])


def _date(match: re.Match[str], year: int | None, days: list[tuple[int, int | None]]) -> Fact:
    readings, implies = [], [str(year)] if year else []
    for month, day in days:
        readings.append(f"{year}-{month}-{day}")
        if 1 <= month <= 12:
            implies += [f"None-{month}-{day}", f"{year}-{month}-None", english.MONTHS[month - 1], str(day)]
        if year and day:
            with suppress(ValueError):
                implies.append(english.WEEKDAYS[date(year, month, day).weekday()])
    return Fact("when", match[0].rstrip("T"), match.start(), tuple(readings), tuple(implies))


def _time(match: re.Match[str]) -> Fact:
    text = match[0].lower().replace("noon", "12pm").replace("midnight", "12am")
    hour, minute, *_ = [*map(int, _INTEGER.findall(text)), 0]
    if "m" in text:
        hour = hour % 12 + 12 * ("p" in text)
    on_the_dial = f"{hour % 12 or 12}:{minute}"
    if "m" in text or text.startswith("0") or hour > 12:
        return Fact("when", match[0], match.start(), (f"{hour}:{minute}h",), (on_the_dial,))
    return Fact("when", match[0], match.start(), (on_the_dial,), (f"{hour}:{minute}h",))


def _number(match: re.Match[str]) -> Fact:
    digits, unit = match["digits"] or "", (match["unit"] or "").lower()
    values = _values(digits) if digits else [Decimal(sum(map(_SPELLED.__getitem__, _words(match["numeral"]))))]
    if not values:
        return _code(match)
    is_amount = match["before"] or match["after"]
    if power := english.POWERS_OF_TEN.get((match["scale"] or unit).strip().lower()):
        values = [value.scaleb(power) for value in values] + ([] if match["scale"] or is_amount else values)
    if is_amount:
        return Fact("amount", match[0], match.start(), values=tuple(values))
    if match["percent"]:
        return Fact("percent", match[0], match.start(), values=(*values, values[0].scaleb(-2)))
    readings = (digits,) if digits.isdecimal() else ()
    implies = (digits[-4:], digits[-10:], digits + unit) if readings else ()
    return Fact("number", match[0], match.start(), readings, implies, tuple(values))


def _words(numeral: str) -> list[str]:
    return _NOT_ALPHANUMERIC.split(numeral.lower())


def _values(digits: str) -> list[Decimal]:
    """`1,234.5`, `1.234,5` and `1 234,5` are one number. There is none in `10.0.0.1`."""
    digits = re.sub(r"[^\d.,]", "", digits)
    if re.fullmatch(r"(?:\d{1,3}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?", digits):
        return [Decimal(digits.replace(",", ""))]
    if re.fullmatch(r"(?:\d{1,3}(?:\.\d{3})+|\d+)(?:,\d+)?", digits):
        return [Decimal(digits.replace(".", "").replace(",", "."))]
    return []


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
