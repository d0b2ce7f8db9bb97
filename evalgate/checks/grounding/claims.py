"""What an output claims: its hard facts, and the content words of its statements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalgate.checks.grounding import english
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.checks.grounding.words import find_words, is_content

_LIST_MARKER = re.compile(r"^[ \t>#*_]*+(?:(?:step|option) )?\(?\d{1,3}[.):][*_]*+(?=\s)", re.MULTILINE | re.IGNORECASE)
_MARKUP = re.compile(r"[*`]+|\[\^?\d{1,2}\]|</?[a-z]{1,10} ?/?>")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?!\d)|(?<=[\n\u3002\uff01\uff1f\u061f])")
_CLAUSE_END = re.compile(rf"[,;:]\s|\s-\s|[\u2014\uff0c]|\s\u2013\s|\s(?=(?:{english.JOINING})\b)", re.IGNORECASE)
_ASKING = re.compile(rf"\W*+(?:(?:and|but|or|so) )?(?:{english.ASKING})\b|\s*+¿", re.IGNORECASE)
_OFFERING = re.compile(rf"\b(?:{english.OFFERING})\b", re.IGNORECASE)


class Claim(NamedTuple):
    """One sentence."""

    facts: list[Fact]
    words: list[str]


def find_claims(output: str) -> Iterator[Claim]:
    text = _MARKUP.sub("", _LIST_MARKER.sub("", output)).replace("\u2019", "'")
    for sentence in dict.fromkeys(_SENTENCE_END.split(text)):
        asked_from = _question_start(sentence)
        # A question may propose a day or a quantity, but it takes its amounts and ids for granted.
        facts = [fact for fact in find_facts(sentence) if fact.start < asked_from or fact.kind in ("amount", "name")]
        clauses = _CLAUSE_END.split(_without(facts, sentence[:asked_from]))
        stated = " ".join(_OFFERING.split(clause, maxsplit=1)[0] for clause in clauses)
        yield Claim(facts, [word for word in find_words(stated) if is_content(word)])


def _question_start(sentence: str) -> int:
    """Where the asking starts: at the first clause that opens like a question, or else at the last clause."""
    if not sentence.rstrip().endswith(("?", "\uff1f", "\u061f")):
        return len(sentence)
    starts = [0, *(match.end() for match in _CLAUSE_END.finditer(sentence))]
    return next((start for start in starts if _ASKING.match(sentence, start, start + 20)), starts[-1])


def _without(facts: list[Fact], text: str) -> str:
    starts = [0, *(fact.start + len(fact.text) for fact in facts)]
    ends = [*(fact.start for fact in facts), len(text)]
    return "_".join(text[start:end] for start, end in zip(starts, ends, strict=True))
