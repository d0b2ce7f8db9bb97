"""The pattern that finds hard facts. The name of the group that matched tells which kind."""

import re
from collections.abc import Iterable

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
