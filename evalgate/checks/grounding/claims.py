"""What an output claims: its hard facts, and the content words of its statements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalgate.checks.grounding import english
from evalgate.checks.grounding.facts import Fact, find_facts, take_facts
from evalgate.checks.grounding.words import find_words, is_content

_LIST_MARKER = re.compile(r"(?im)^[ \t>#]*+(?:[-+*•]|[*_]*+(?:(?:step|option) )?\(?\d{1,3}[.):][*_]*+)(?=\s)")
_MARKUP = re.compile(r"`|(?<!\d)\*+|\*+(?!\d)|\b_{1,3}|_{1,3}\b|\[\^?\d{1,2}\]|</?[a-z]{1,10} ?/?>")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++(?!\d)|(?<=[\n\u3002\uff01\uff1f\u061f])")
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
    text, items = _LIST_MARKER.subn("", output)
    # "Here are three options" counts the output's own list, and "one" is mostly a pronoun.
    idle = {"one", str(items), *english.UNITS[items : items + 1]} if items else {"one"}
    for sentence in dict.fromkeys(_SENTENCE_END.split(_MARKUP.sub("", text).replace("\u2019", "'"))):
        asked_from = _question_start(sentence)
        facts, rest = take_facts(sentence[:asked_from])
        # A question may propose a day or a quantity, but it takes its amounts and ids for granted.
        facts += [fact for fact in find_facts(sentence[asked_from:]) if fact.kind not in ("when", "number")]
        stated = ": ".join(_OFFERING.split(clause, maxsplit=1)[0] for clause in _CLAUSE_END.split(rest))
        yield Claim(
            [fact for fact in facts if fact.text.lower() not in idle],
            [word for word in find_words(stated) if is_content(word)],
            {*_NAME.findall(stated), *_OUTCOME.findall(stated)},
        )


def _question_start(sentence: str) -> int:
    """Where the asking starts: at the first clause that opens like a question, or else at the last clause."""
    if not sentence.rstrip().endswith(("?", "\uff1f", "\u061f")):
        return len(sentence)
    starts = [0, *(match.end() for match in _CLAUSE_END.finditer(sentence))]
    return next((start for start in starts if _ASKING.match(sentence, start, start + 20)), starts[-1])
