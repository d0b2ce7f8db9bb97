"""Text comparison that ignores the differences a reader would not notice, and keeps to the edges of words and numbers.

A text has several readings, since `__init__` may be a name or bold, and `100,200` one number or two. What a check
requires must be there beyond doubt. What a guardrail forbids is found in any reading.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, Japanese, Chinese, Korean
LETTER = rf"[^\W_{UNSPACED}]"  # or digit, of a script that puts spaces between its words
_SEPARATORS = ",'\u00a0\u2009\u202f"
GROUPED = rf"[1-9]\d{{0,2}}(?:,\d\d){{0,4}}(?:[{_SEPARATORS}]\d{{3}}){{1,20}}"

_REACH = 40  # characters looked at on either side
_CURRENCY = "[$€£¥₹]"
# A pattern with `LETTER` takes milliseconds to compile, so that is left until it is used.
_WORD_GOES_BACK = rf"(?<=_)|(?<={LETTER}['-])"  # `non-refundable`
_WORD_GOES_ON = rf"_|'(?!s\b){LETTER}"  # `can't`

_DECIMAL_COMMA = r"\d\d? ?[€%]"  # elsewhere, `1,2` is a list
_NUMBER_GOES_BACK = re.compile(rf"(?<=\d)|(?<=\d\.)|(?<=[ (]\.)|(?<=^\.)|(?<=\d,){_DECIMAL_COMMA}")
_NUMBER_GOES_ON = re.compile(rf"\d|\.(?!0+(?!\.?\d))\d|,(?!0+\b){_DECIMAL_COMMA}")  # `50.00` is still 50
_AMOUNT = re.compile(rf"{_CURRENCY}?\d")
_MINUS_BEFORE = rf"(?<!{LETTER}|[%)\]°+-])-{_CURRENCY}?\Z"  # not the dash of `3-5` or `ORD-5`
_NEGATIVE = re.compile(r"-\d+(?:\.\d+)?")
_VERSION_BEFORE = re.compile(r"\b(?:v|(?:version|release|section|python) ?)\Z")

_RUN_BEFORE = re.compile(rf"(?:\d++[.{_SEPARATORS}])*+\d*+\Z")
_RUN_AFTER = re.compile(rf"\d*+(?:[.{_SEPARATORS}]\d++)*+")
_ONE_NUMBER = re.compile(rf"(?:{GROUPED}|\d+)(?:\.\d+)?")
_ZERO_FRACTION = re.compile(r"\.0+")
_LIST = re.compile(r"[1-9]\d\d(?:,[1-9]\d\d)+")


def stands_alone(text: str, start: int, end: int, starts_word: bool, ends_word: bool) -> bool:
    """Whether the match certainly stands alone: a whole number with its sign, or a word with the edges asked for."""
    if starts_word and (_joins(text, start - 1, start) or re.compile(_WORD_GOES_BACK).match(text, start)):
        return False
    if ends_word and (_joins(text, end, end - 1) or re.compile(_WORD_GOES_ON).match(text, end)):
        return False
    if text[start].isdecimal() and _NUMBER_GOES_BACK.match(text, start):
        return False
    if text[end - 1].isdecimal() and _NUMBER_GOES_ON.match(text, end):
        return False
    if _NEGATIVE.fullmatch(text, start, end):
        return not text[start - 1 : start].isdecimal()
    return not (_AMOUNT.match(text, start, end) and re.compile(_MINUS_BEFORE).search(text, max(start - 2, 0), start))


def may_stand_alone(text: str, start: int, end: int, starts_word: bool, ends_word: bool) -> bool:
    """Whether the match might stand alone. It is false only for what is certainly inside a longer word or number."""
    if (starts_word and _joins(text, start - 1, start)) or (ends_word and _joins(text, end, end - 1)):
        return False
    is_integer = text[start:end].isdecimal()
    return not (
        (text[start].isdecimal() and _splits_number(text, start, start, is_integer))
        or (text[end - 1].isdecimal() and _splits_number(text, end, end - 1, is_integer))
    )


def is_version(text: str, start: int) -> bool:
    """Whether the number that starts here is called a version, in which case 3.10 is not 3.1."""
    return text[start].isdecimal() and bool(_VERSION_BEFORE.search(text, max(start - _REACH, 0), start))


def _joins(text: str, outside: int, inside: int) -> bool:
    """Whether two neighbouring characters belong to one word."""
    if not 0 <= outside < len(text) or (text[inside].isalpha() and not re.match(LETTER, text[inside])):
        return False
    return bool(re.match(LETTER, text[outside])) or unicodedata.category(text[outside]).startswith("M")


def _splits_number(text: str, cut: int, digit: int, is_integer: bool) -> bool:
    """Whether a cut beside this digit falls inside one number. An IP address, a date or a list is several numbers."""
    if cut and text[cut - 1 : cut + 1].isdecimal() and cut < len(text):
        return True
    before = _RUN_BEFORE.search(text, max(digit - _REACH, 0), digit)
    after = _RUN_AFTER.match(text, digit, digit + _REACH)
    assert before and after
    start, end = before.start(), after.end()
    if cut in (start, end) or _ZERO_FRACTION.fullmatch(text, cut, end):
        return False
    if is_integer and is_version(text, start) and "," not in text[start:end]:
        return True
    lead = text[start - 1 : start]
    may_be_list = _LIST.fullmatch(text, start, end) or (lead in ("[", "{", ",") and "," in text[start:end])
    if may_be_list and not re.match(_CURRENCY, lead):
        return "." in text[cut - 1 : cut + 1]
    return bool(_ONE_NUMBER.fullmatch(text, start, end))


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
_GROUPED_NUMBER = re.compile(rf"(?<![\d.,]){GROUPED}(?!\d)")
_GROUPED_BY_POINTS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3}){1,20}(?![\d.]\d|\d)")
# Three places are left alone, since `2.500` may be thousands.
_DECIMAL = re.compile(r"(?<![\da-z.])(?![1-9]\d{0,2}\.\d{3}(?!\d))\d++\.\d++(?<=0)(?!\.\d)")

# These and `_STRAY_MARK` are slow to compile, and most text needs neither.
_EMPHASES = (
    r"(?<!\*)(?!(?<=\d)\*\d)\*(?![\s*])([^*\n]++)(?<=\S)\*",  # not `2*3*4` or `SELECT * FROM`
    r"(?!(?<=\d)\*\*\d)\*\*([^*]++)\*\*",
    r"\*(?![\s*])(?<![\d*]\*)([^*\n]++)(?<=\S)\*",  # what is left of `***this***`
    r"~~([^~]++)~~",
    rf"(?<!{LETTER}|_)_{{1,3}}+(?!\s)([^_]++(?:_++{LETTER}[^_]*+){{0,20}}+)_{{1,3}}+",
    r"\\([*_$#~])",
)
_NAME_IN_UNDERSCORES = re.compile(r"\b__[^\W_]\w{0,80}__\b|^\s*_\w+_\s*$")
# Any mark at all, but for those in `2*3` and `ord_1001`.
_STRAY_MARK = rf"(?<![\d*])\*++|\*++(?!\d)|[`~]|(?<!{LETTER})_|_(?!{LETTER})"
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
    is_whole = may_stand_alone if forbidden else stands_alone
    word_edges = needle.startswith(" "), needle.endswith(" ")
    for wanted, reading, by_value in _readings(needle, text, forbidden):
        start = reading.find(wanted) if wanted else -1
        while start >= 0:
            if is_whole(reading, start, start + len(wanted), *word_edges) and not (
                by_value and is_version(reading, start)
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
        return number[0] if is_version(text, number.start()) else number[0].rstrip("0").rstrip(".")

    return _DECIMAL.sub(shortened, text) if "0" in text else text


@lru_cache(maxsize=16)
def _bare(text: str) -> str:
    return fold(_GROUPED_BY_POINTS.sub(_digits, re.sub(_STRAY_MARK, "", _unemphasised(text))))


def _digits(number: re.Match[str]) -> str:
    return "".join(filter(str.isdecimal, number[0]))
