"""What an output claims: its hard facts, and the content words of its statements."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evalgate.checks.folding import UNSPACED
from evalgate.checks.grounding import english
from evalgate.checks.grounding.facts import Fact, find_facts, take_facts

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


LIST_MARKER = re.compile(r"(?im)^[ \t>#]*+(?:[-+*•]|[*_]*+(?:(?:step|option) )?\(?\d{1,3}[.):][*_]*+)(?=\s)")
MARKUP = re.compile(r"`|(?<!\d)\*+|\*+(?!\d)|\b_{1,3}|_{1,3}\b|\[\^?\d{1,2}\]|</?[a-z]{1,10} ?/?>")
SENTENCE_END = re.compile(r"(?<=[.!?])\s++(?!\d)|(?<=[\n\u3002\uff01\uff1f\u061f])")
_CLAUSE_END = re.compile(rf"(?i)[,;:]\s|\s[-\u2013]\s|[\u2014\uff0c]|\s(?=(?:{english.JOINING})\b)")
_ASKING = re.compile(rf"(?i)\W*+(?:(?:and|but|or|so) )?(?:{english.ASKING})\b|\s*+¿")
_OFFERING = re.compile(rf"(?i)\b{english.OFFERING}")
_NAME = re.compile(r"(?:\b[a-z]++,?|:) (?=([A-Z][A-Za-z]++))")
_OUTCOME = re.compile(rf"(?i)(?<!\bbe )\b(?:{'|'.join(english.OUTCOMES)})\b")


class Claim(NamedTuple):
    """What one sentence states."""

    facts: list[Fact]
    words: list[str]
    key_words: set[str]  # names and outcomes, which a paraphrase never adds


def find_claims(output: str) -> Iterator[Claim]:
    text, items = LIST_MARKER.subn("", output)
    # "Here are three options" counts the output's own list, and "one" is mostly a pronoun.
    idle = {"one", str(items), *english.UNITS[items : items + 1]} if items else {"one"}
    for sentence in dict.fromkeys(SENTENCE_END.split(MARKUP.sub("", text).replace("\u2019", "'"))):
        asked_from = question_start(sentence)
        facts, rest = take_facts(sentence[:asked_from])
        # A question may propose a day or a quantity, but it takes its amounts and ids for granted.
        facts += [fact for fact in find_facts(sentence[asked_from:]) if fact.kind not in ("when", "number")]
        stated = ": ".join(_OFFERING.split(clause, maxsplit=1)[0] for clause in _CLAUSE_END.split(rest))
        yield Claim(
            [fact for fact in facts if fact.text.lower() not in idle],
            [word for word in find_words(stated) if is_content(word)],
            {*_NAME.findall(stated), *_OUTCOME.findall(stated)},
        )


def question_start(sentence: str) -> int:
    """Where the asking starts: at the first clause that opens like a question, or else at the last clause."""
    if not sentence.rstrip().endswith(("?", "\uff1f", "\u061f")):
        return len(sentence)
    starts = [0, *(match.end() for match in _CLAUSE_END.finditer(sentence))]
    return next((start for start in starts if _ASKING.match(sentence, start, start + 20)), starts[-1])
