"""Text comparison that ignores the differences a reader would not notice."""

import re
import unicodedata
from functools import lru_cache

_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)
# A run of marks that touches a word on one side. `ord_1001`, `2*3` and `SELECT * FROM` keep theirs.
_EMPHASIS = re.compile(r"\*{2,}|~~|(?<=\S)[*_]{1,3}(?![^\W_])|(?<![^\W_])[*_]{1,3}(?=\S)")
# An ordinary space is no separator here: `5 100` may well be two numbers.
_GROUPED_NUMBER = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d\d){0,4}(?:[,'\u00a0\u2009\u202f]\d{3}){1,20}(?!\d)")
_NOT_A_DIGIT = re.compile(r"\D")
_NUMBER_GOES_BACK = re.compile(r"(?<=\d)|(?<=\d\.)")
_NUMBER_GOES_ON = re.compile(r"\d|\.(?!0+(?!\.?\d))\d")  # `50.00` is still 50


@lru_cache(maxsize=8)  # a case's checks fold the same output
def fold(text: str) -> str:
    if not text.isascii():
        text = text.translate(_PUNCTUATION)
    if "*" in text or "_" in text or "~" in text:
        text = _EMPHASIS.sub("", text)
    text = _GROUPED_NUMBER.sub(lambda number: _NOT_A_DIGIT.sub("", number[0]), text)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def occurs(needle: str, text: str, *, exact: bool) -> bool:
    """Unless `exact`, both sides are folded and a number matches only a whole number."""
    if exact or not (wanted := fold(needle)):
        return needle in text
    # A space typed at either end asks for the edge of a word.
    wanted = " " * needle.startswith(" ") + wanted + " " * needle.endswith(" ")
    folded = f" {fold(text)} "
    start = folded.find(wanted)
    while start >= 0:
        starts_inside = wanted[0].isdigit() and _NUMBER_GOES_BACK.match(folded, start)
        ends_inside = wanted[-1].isdigit() and _NUMBER_GOES_ON.match(folded, start + len(wanted))
        if not starts_inside and not ends_inside:
            return True
        start = folded.find(wanted, start + 1)
    return False
