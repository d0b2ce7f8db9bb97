"""Outcomes that an output reports as done, when they were only asked for or talked about."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from evalgate.checks.grounding import english
from evalgate.checks.grounding.catalog import Catalog
from evalgate.checks.grounding.claims import SENTENCE_END, question_start, stem, with_synonyms
from evalgate.checks.grounding.clauses import Clause
from evalgate.checks.grounding.records import Field, Record, split_words, terms
from evalgate.checks.grounding.statuses import comes_before
from evalgate.common.text import quote

_REPORTED = re.compile(
    rf"(?i)(?:\b(?:is|are|was|were|has|have|got|i|we)|['\u2019](?:s|ve)|:) (?:(?:{english.FILLERS}) ){{0,3}}"
    rf"({'|'.join(english.OUTCOMES)})\b"
)
_HEDGED = re.compile(
    rf"(?i)n['\u2019]t\b|\b(?:{english.NEGATING}|{english.MODALS}|{english.SUPPOSING}|{english.ELSEWHERE}"
    r"|neither|nor|none|nothing|sure|ensure)\b"
)
_VOUCHING = re.compile(rf"(?i)\b{english.VOUCHING}\b")
_PARTICULAR = re.compile(r"(?i)\b(?:has|have|was|were|i|we|your|now)\b")  # unlike "refunds are approved in a day"
_ABILITY = re.compile(r"^can |able$")  # `can_cancel`, `refundable`
_ALIKE = [set(map(stem, group)) for group in english.LIKE_OUTCOMES]


def unmet_outcomes(clauses: Sequence[Clause], catalog: Catalog) -> Iterator[str]:
    """The request "cancel it" puts the word in the evidence, and is no sign that anything was cancelled."""
    reports = [(clause, word) for clause in clauses if clause.is_asserted for word in _reported(clause.text)]
    if not reports:
        return
    records = catalog.records
    # Any call but a lookup may have changed what was read before it.
    start = max((at for at, record in enumerate(records) if _may_write(record)), default=0)
    statuses = {each.record: each for record in records[start:] for each in record.fields if _is_status(each)}
    is_only_talk = cache(partial(_is_only_talk, records))
    for clause, word in reports:
        if clause.topic.records:
            about = [each for record in catalog.namesakes(clause.topic.records) for each in reversed(record.lineage)]
        else:
            about = list(statuses)[-1:] if _PARTICULAR.search(clause.text) else []
        found = [statuses[each] for each in about if each in statuses]
        if found and not any(comes_before(word, terms(str(each.value))) for each in found) and is_only_talk(word):
            status, said = found[-1], quote(clause.text.strip(" ."), 80)
            yield f"{said}, which no tool reported; {quote(status.record.label, 80)} has {status}"


def _reported(text: str) -> list[str]:
    return list(map(stem, _REPORTED.findall(_unhedged(text))))


def _unhedged(text: str) -> str:
    return _HEDGED.split(_VOUCHING.sub("", text), maxsplit=1)[0]


def _is_status(field: Field) -> bool:
    return field.words[-1] in english.STATUS_KEYS


def _may_write(record: Record) -> bool:
    return record.parent is None and bool(record.kind) and english.LOOKING.isdisjoint(split_words(record.kind))


def _is_only_talk(records: Sequence[Record], word: str) -> bool:
    """Whether only prose has the word, and never as something that happened."""
    alike = with_synonyms({word}).union(*(group for group in _ALIKE if word in group))
    is_mentioned = False
    for record in records:
        if (record.parent or _may_write(record)) and not alike.isdisjoint(terms(record.kind)):
            return False
        for each in record.fields:
            if not each.path:
                sentences = [text for text in SENTENCE_END.split(str(each.value)) if not alike.isdisjoint(terms(text))]
                if any(_tells(text, alike, is_a_result=bool(record.kind)) for text in sentences):
                    return False
                is_mentioned |= bool(sentences)
            elif not (_ABILITY.search(" ".join(each.words)) or alike.isdisjoint(terms(f"{each.path} {each.value}"))):
                return False
    return is_mentioned


def _tells(sentence: str, alike: set[str], *, is_a_result: bool) -> bool:
    """A tool may put it tersely, as in "A100 cancelled"."""
    stated = sentence[: question_start(sentence)]
    return not alike.isdisjoint(terms(_unhedged(stated)) if is_a_result else _reported(stated))
