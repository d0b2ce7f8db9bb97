"""Whether a stretch of text is a whole word or number, or only part of a longer one."""

import re
import unicodedata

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
