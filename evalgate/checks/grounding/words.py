"""The content words of a text, reduced so that their inflections compare equal."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from evalgate.checks.grounding import english

_STEM_LETTERS = 6
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, Japanese, Chinese, Korean
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0980-\u0dff"  # accents and vowel signs are no `\w`
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])++(?:'[a-z]+)?")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|ly|(?<!s)s)$")
_SILENT = re.compile(r"(?<=...)(?:[eiy]|(?<=(.))\1)$")


def find_words(text: str) -> Iterator[str]:
    """Each word once. A script written without spaces is read in pairs of characters."""
    for word in dict.fromkeys(_WORD.findall(text)):
        if not word.isascii() and re.match(f"[{_UNSPACED}]", word):
            yield from dict.fromkeys(word[start : start + 2] for start in range(max(len(word) - 1, 1)))
        elif not word.endswith("n't"):
            yield word.partition("'")[0]


def split_humps(word: str) -> list[str]:
    """`deliveryDate` is two words."""
    return _CAMEL_HUMP.split(word)


def fold(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))


@lru_cache(2**14)
def stem(word: str) -> str:
    return _SILENT.sub("", _ENDING.sub("", fold(word)))[:_STEM_LETTERS]


_EMPTY = frozenset([*english.GRAMMAR, *english.CURRENCIES])
_POLITE = frozenset(map(stem, english.COURTESY))
_SYNONYMS = [frozenset(map(stem, group)) for group in english.SYNONYMS]


@lru_cache(2**14)
def is_content(word: str) -> bool:
    return (len(word) > 2 or not word.isascii()) and word.lower() not in _EMPTY and stem(word) not in _POLITE


def with_synonyms(stems: set[str]) -> set[str]:
    return stems.union(*(group for group in _SYNONYMS if group & stems))
