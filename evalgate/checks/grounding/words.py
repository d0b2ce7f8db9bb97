"""The content words of a text, reduced so that their inflections compare equal."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from evalgate.checks.edges import UNSPACED
from evalgate.checks.grounding import english

_STEM_LETTERS = 6
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0980-\u0dff"  # accents and vowel signs are no `\w`
_WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])++(?:'[a-z]+)?")
# Pronouns, particles and polite endings, which join the words around them with no space.
_UNSPACED_GRAMMAR = re.compile(
    "已[经經]?|[我你][们們]?|[您的了吗嗎呢吧是将將被]"
    "|(?:され|いたし|し)?(?:ました|ています|ます)|です|[はがをにのでごお]"
    "|(?:되었|했)?습니다$|입니다$|(?<=..)[은는이가을를]$"
)
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|ly|(?<!s)s)$")
_SILENT = re.compile(r"(?<=...)(?:[eiy]|(?<=(.))\1)$")


def find_words(text: str) -> Iterator[str]:
    """Each word once. A script written without spaces is read in pairs of characters."""
    for word in dict.fromkeys(_WORD.findall(text)):
        if _is_unspaced(word):
            for part in filter(None, _UNSPACED_GRAMMAR.split(word)):
                yield from dict.fromkeys(part[start : start + 2] for start in range(max(len(part) - 1, 1)))
        elif not word.endswith("n't"):
            yield word.partition("'")[0]


def parts(word: str) -> list[str]:
    """Split a word into its parts: `deliveryDate` into two words, and a pair of unspaced characters into each."""
    return list(word) if _is_unspaced(word) else _CAMEL_HUMP.split(word)


def straddles(word: str, before: str, after: str) -> bool:
    """Whether a pair of characters is only the end of one word and the start of the next."""
    return _is_unspaced(word) and word == before[-1] + after[0]


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(re.match(f"[{UNSPACED}]", word))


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
