"""Text comparison that ignores the differences a reader would not notice.

A text has several readings, since `__init__` may be a name or bold, and `100,200` one number or two. What a check
requires must be there beyond doubt. What a guardrail forbids is found in any reading.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from evalgate.checks import edges

_INVISIBLE = "\u00ad\u034f\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufe0e\ufe0f\ufeff"
_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys(_INVISIBLE, "")
)
# Normalising would join these to the number before them, and make 52 of `5²`.
_RAISED_DIGIT = re.compile(r"(?<=\d)(?=[\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u2089\u2150-\u215f\u2460-\u249b])")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
# An ordinary space is no separator here: `5 100` may well be two numbers.
_GROUPED_NUMBER = re.compile(rf"(?<![\d.,]){edges.GROUPED}(?!\d)")
_GROUPED_BY_POINTS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3}){1,20}(?![\d.]\d|\d)")
# Three places are left alone, since `2.500` may be thousands.
_DECIMAL = re.compile(r"(?<![\da-z.])(?![1-9]\d{0,2}\.\d{3}(?!\d))\d++\.\d++(?<=0)(?!\.\d)")

# These and `_STRAY_MARK` are slow to compile, and most text needs neither.
_EMPHASES = (
    r"(?<!\*)(?!(?<=\d)\*\d)\*(?![\s*])([^*\n]++)(?<=\S)\*",  # not `2*3*4` or `SELECT * FROM`
    r"(?!(?<=\d)\*\*\d)\*\*([^*]++)\*\*",
    r"\*(?![\s*])(?<![\d*]\*)([^*\n]++)(?<=\S)\*",  # what is left of `***this***`
    r"~~([^~]++)~~",
    rf"(?<!{edges.LETTER}|_)_{{1,3}}+(?!\s)([^_]++(?:_++{edges.LETTER}[^_]*+){{0,20}}+)_{{1,3}}+",
    r"\\([*_$#~])",
)
_NAME_IN_UNDERSCORES = re.compile(r"\b__[^\W_]\w{0,80}__\b|^\s*_\w+_\s*$")
# Any mark at all, but for those in `2*3` and `ord_1001`.
_STRAY_MARK = rf"(?<![\d*])\*++|\*++(?!\d)|[`~]|(?<!{edges.LETTER})_|_(?!{edges.LETTER})"
_MARK = re.compile(r"[*_~`\\]")
_SEPARATOR_IN_A_NUMBER = re.compile(r"[0-9][^\w\s][0-9]")


def occurs(needle: str, text: str, *, exact: bool, forbidden: bool = False) -> bool:
    """Whether the needle is in the text.

    Unless `exact`, both are folded, a number must be whole, and a space at either end of the needle asks for a word's
    edge. With `forbidden`, a doubtful match counts too.
    """
    if exact or not (folded := fold(needle)):
        return needle in text
    if folded in fold(text):
        if _has_no_edge_to_check(needle):
            return True
    elif _has_one_reading(text) and _has_one_reading(needle):
        return False
    stands_alone = edges.may_stand_alone if forbidden else edges.stands_alone
    word_edges = needle.startswith(" "), needle.endswith(" ")
    for wanted, reading, by_value in _readings(needle, text, forbidden):
        start = reading.find(wanted) if wanted else -1
        while start >= 0:
            if stands_alone(reading, start, start + len(wanted), *word_edges) and not (
                by_value and edges.is_version(reading, start)
            ):
                return True
            start = reading.find(wanted, start + 1)
    return False


def equals(value: str, text: str, *, exact: bool) -> bool:
    if exact or not fold(value):
        return value == text
    return any(wanted == reading for wanted, reading, _ in _readings(value, text, forbidden=False))


def _readings(needle: str, text: str, forbidden: bool) -> Iterator[tuple[str, str, bool]]:
    """Pairs to compare, each with whether its numbers stand for their values rather than as they were written."""
    yield fold(needle), fold(text), False
    wanted = fold(needle) if _NAME_IN_UNDERSCORES.search(needle) else _unemphasised(needle)
    yield wanted, _unemphasised(text), False
    yield _without_trailing_zeros(wanted), _without_trailing_zeros(_unemphasised(text)), True
    if forbidden:
        yield needle.strip().casefold(), text.casefold(), False
        yield wanted, _bare(text), False


def _has_no_edge_to_check(needle: str) -> bool:
    return needle.isascii() and needle[0].isalpha() and needle[-1].isalpha()


@lru_cache(maxsize=16)
def _has_one_reading(text: str) -> bool:
    """Whether it is plain ASCII, with no mark of emphasis and no separator inside a number."""
    is_plain = text.isascii() and text.isprintable() and "  " not in text
    return is_plain and not (_MARK.search(text) or _SEPARATOR_IN_A_NUMBER.search(text))


@lru_cache(maxsize=16)  # a case's checks fold the same output
def fold(text: str) -> str:
    if text.isascii():
        ungrouped = _GROUPED_NUMBER.sub(_digits, text) if "," in text or "'" in text else text
        return " ".join(ungrouped.lower().split())
    text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_PUNCTUATION))
    text = _GROUPED_NUMBER.sub(_digits, _RAISED_DIGIT.sub(" ", text))
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(text.replace("i\u0307", "i").replace("\u0131", "i").split())  # Turkish has two of each `i`


@lru_cache(maxsize=16)
def _unemphasised(text: str) -> str:
    if "*" in text or "_" in text or "~" in text or "\\" in text:
        for emphasis in _EMPHASES:
            text = re.sub(emphasis, r"\1", text)
    return fold(text)


@lru_cache(maxsize=16)
def _without_trailing_zeros(text: str) -> str:
    def shortened(number: re.Match[str]) -> str:
        return number[0] if edges.is_version(text, number.start()) else number[0].rstrip("0").rstrip(".")

    return _DECIMAL.sub(shortened, text) if "0" in text else text


@lru_cache(maxsize=16)
def _bare(text: str) -> str:
    return fold(_GROUPED_BY_POINTS.sub(_digits, re.sub(_STRAY_MARK, "", _unemphasised(text))))


def _digits(number: re.Match[str]) -> str:
    return "".join(filter(str.isdecimal, number[0]))
