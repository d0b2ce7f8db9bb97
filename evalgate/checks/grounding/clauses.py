"""An output's clauses, each with the records that it is about, by its sentence, its list or its table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest
from typing import NamedTuple

from evalgate.checks.grounding import english
from evalgate.checks.grounding.catalog import MAX_NAMED, Catalog
from evalgate.checks.grounding.claims import LIST_MARKER, MARKUP, SENTENCE_END, question_start
from evalgate.checks.grounding.facts import FACT, Fact, find_facts
from evalgate.checks.grounding.records import Key, Record, given_keys, stated_keys

_MAX_CLAUSE = 500  # characters; nothing longer is a statement about one thing
_BREAK = re.compile(r"(?i)[,;]\s|\s(?=(?:and|but|while|whereas|because|so|or|versus|vs)\s)")
_ELSEWHERE = re.compile(rf"(?i)\b(?:{english.ELSEWHERE})\b")
_SUPPOSING = re.compile(rf"(?i)\b(?:{english.SUPPOSING})\b")
_ARE = re.compile(r"\b(?:are|were|have)(?:n't)?\b")
_EACH = re.compile(r"\b(?:each|apiece)\b")
_RULE = re.compile(r"[\s|:-]+")

# How far out a line stands. A list item's rank is its indent.
_HEADING, _TITLE, _LEAD_IN = -20, -2, -1


@dataclass
class Topic:
    """The records that some clauses are about."""

    records: list[Record] = field(default_factory=list)
    is_sure: bool = False  # they are named, and not just described or left over from the sentence before
    stated: set[Key] = field(default_factory=set)  # the facts of those clauses


class Clause(NamedTuple):
    text: str
    facts: list[Fact]
    topic: Topic
    is_asserted: bool = True  # neither asked nor supposed


def find_clauses(output: str, catalog: Catalog) -> Iterator[Clause]:
    for clause in _clauses(output.replace("\u2019", "'"), catalog):
        if len(clause.text) <= _MAX_CLAUSE and len(clause.topic.records) <= MAX_NAMED:
            clause.topic.stated.update(key for fact in clause.facts for key in stated_keys(fact))
            yield clause


def _clauses(output: str, catalog: Catalog) -> Iterator[Clause]:
    above: list[tuple[int, Topic, str]] = []  # the open headings and list items, with their ranks and texts
    header: list[str] = []
    last_rank, last = 0, Topic()
    for line in output.splitlines():
        text = MARKUP.sub("", LIST_MARKER.sub("", line)).strip(" \t#>")
        if not text:
            last = Topic()
            continue
        rank = _rank(line)
        while above and above[-1][0] >= rank:
            above.pop()
        topic, heading = above[-1][1:] if above else (Topic(), "")
        if text.startswith("|") or text.count("|") > 1:
            cells = [cell.strip() for cell in text.strip("|").split("|")]
            if not _RULE.fullmatch(text):
                yield from _row(cells, header, topic, catalog)
            header = header or [cell[:_MAX_CLAUSE] for cell in cells]
            continue
        header = []
        # "Price: $25" goes with the "Name: Mouse" before it.
        if last.records and rank == last_rank and ":" in text:
            topic = last
        yield from _listed_under(heading if rank >= 0 else "", text, catalog)
        named: list[Record] = []
        for sentence in filter(None, SENTENCE_END.split(text)):
            clauses = _sentence(sentence, topic, catalog)
            yield from clauses
            label, _, listed = sentence.partition(": ")
            yield from _listed_under(label, listed, catalog)
            last = clauses[-1].topic
            named += [record for each in {id(c.topic): c.topic for c in clauses}.values() for record in each.records]
            if last is not topic:
                topic = Topic(last.records, stated=last.stated)
        named = list(dict.fromkeys(named))
        last_rank = rank
        if rank != _LEAD_IN or text.endswith(":"):
            is_one_topic = named == last.records and (rank != _LEAD_IN or text.count(" ") < 2)
            above.append((rank, last if is_one_topic else Topic(named), text))


def _listed_under(heading: str, text: str, catalog: Catalog) -> Iterator[Clause]:
    """A heading that is a status, as "Shipped:" is, gives it to each record that the text opens with."""
    if not (text and len(heading) <= _MAX_CLAUSE and (status := catalog.status_in(heading))):
        return
    sentence = SENTENCE_END.split(text)[0]
    first, *rest = (Clause(part, [], _topic(part, Topic(), catalog)) for _, part in _split(sentence))
    for each in (first, *takewhile(lambda each: catalog.only_names(each.text, each.topic.records), rest)):
        if each.topic.is_sure:
            yield each._replace(text=f"{each.text.rstrip('.')}: {status}")


def _rank(line: str) -> int:
    bare = line.strip()
    if bare.startswith("#"):
        return _HEADING + min(len(bare) - len(bare.lstrip("#")), 6)
    indent = len(line) - len(line.lstrip())
    if indent or LIST_MARKER.match(line):
        return 2 * indent + (not bare.lstrip("*")[:1].isdigit())  # bullets lie under a number, even with no indent
    return _TITLE if bare.startswith("**") and bare.rstrip(":").endswith("**") and bare.count("**") == 2 else _LEAD_IN


def _row(cells: list[str], header: list[str], around: Topic, catalog: Catalog) -> Iterator[Clause]:
    """A cell is about the record of its row, or else that of its column."""
    row = _topic(" | ".join(cells), around, catalog)
    for cell, title in zip_longest(cells, header[: len(cells)], fillvalue=""):
        if row is around and (column := catalog.named_in(title, find_facts(title))):
            yield Clause(f"{cells[0][:_MAX_CLAUSE]}: {cell}", find_facts(cell), Topic(column, is_sure=True))
        else:
            yield Clause(f"{title}: {cell}", find_facts(cell), row)


def _topic(text: str, around: Topic, catalog: Catalog) -> Topic:
    """What the text names, or else `around`."""
    if named := catalog.named_in(text, find_facts(text)):
        return Topic(named, is_sure=True)
    if _ELSEWHERE.search(text):
        return Topic()
    if not around.records and (described := catalog.described_in(text)):
        return Topic(described)
    return around


def _sentence(sentence: str, around: Topic, catalog: Catalog) -> list[Clause]:
    asked_from = question_start(sentence)
    supposed = _SUPPOSING.search(sentence)
    clauses = []
    for start, text in _split(sentence):
        is_asserted = start < asked_from and not (supposed and supposed.start() < start + len(text))
        clauses.append(Clause(text, find_facts(text), _topic(text, around, catalog), is_asserted))
    naming = [at for at, clause in enumerate(clauses) if clause.topic is not around]
    if not naming:
        return clauses

    if "respectively" in sentence and (paired := _respectively(clauses, [clauses[at].topic for at in naming])):
        return paired
    of_each = list(_said_of_each(clauses, catalog)) if "respectively" not in sentence else []
    # Each naming clause takes in the clauses up to the next one, and the first also those before it.
    spans = list(zip([0, *naming[1:]], [*naming[1:], len(clauses)], strict=True))
    topics = [clauses[at].topic for at in naming]
    bare = [not any(_has_value(clause) for clause in clauses[start:end]) for start, end in spans]
    for at, (start, end) in enumerate(spans):
        topic = topics[at]
        if at and bare[at - 1] and _is_only_a_name(clauses[start - 1]):  # "the mouse and the laptop cost"
            topic.records = [*topics[at - 1].records[: MAX_NAMED + 1], *topic.records]
        for place in range(start, end):
            if place > naming[at] and at + 1 < len(spans) and bare[at + 1]:  # "and at $900, the laptop is"
                topic = Topic([*topics[at].records[: MAX_NAMED + 1], *topics[at + 1].records[: MAX_NAMED + 1]])
            clauses[place] = clauses[place]._replace(topic=topic)
    return [*of_each, *clauses]


def _said_of_each(clauses: list[Clause], catalog: Catalog) -> Iterator[Clause]:
    """In "A and B are paid", each is. An amount may be their sum, unless the clause says "each"."""
    subjects: list[Clause] = []
    for clause in clauses:
        if clause.topic.is_sure and catalog.only_names(clause.text, clause.topic.records):
            subjects.append(clause)
            continue
        is_of_each = bool(_EACH.search(clause.text))
        if (
            subjects
            and clause.topic.is_sure
            and clause.text.startswith("and ")
            and (is_of_each or _ARE.search(clause.text))
        ):
            facts = [fact for fact in clause.facts if is_of_each and fact.kind != "name"]
            text = f"{', '.join(each.text for each in subjects)} {clause.text}"
            for each in (*subjects, clause):
                yield Clause(text, facts, Topic(each.topic.records, is_sure=True), clause.is_asserted)
        subjects = []


def _has_value(clause: Clause) -> bool:
    return any(fact.kind not in ("name", "number") for fact in clause.facts)


def _is_only_a_name(clause: Clause) -> bool:
    return not re.search(r"(?i)\b(?:is|are|was|were|has|have)\b", clause.text)


def _respectively(clauses: list[Clause], topics: list[Topic]) -> list[Clause]:
    valued = list(filter(_has_value, clauses))
    if len(valued) != len(topics):
        return []
    # In "A1 and B2 cost $5 and $7", the last subject shares its clause with the first value.
    names = " ".join(name for topic in topics for record in topic.records for name in record.names)
    ids = {key for fact in find_facts(names) for key in given_keys(fact)}
    return [
        clause._replace(topic=topic, facts=[fact for fact in clause.facts if not _is_an_id(fact, ids)])
        for clause, topic in zip(valued, topics, strict=True)
    ]


def _is_an_id(fact: Fact, ids: set[Key]) -> bool:
    return fact.kind in ("name", "number") and not ids.isdisjoint(fact.readings)


def _split(sentence: str) -> Iterator[tuple[int, str]]:
    """Each clause and where it starts. The comma in "May 19, 2024" ends none."""
    masked = FACT.sub(lambda match: "x" * len(match[0]) if match.lastgroup else match[0], sentence)
    start = 0
    for match in _BREAK.finditer(masked):
        yield start, sentence[start : match.start()]
        start = match.end()
    yield start, sentence[start:]
