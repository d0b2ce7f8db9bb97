"""Facts that are said of one record and belong to another."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, combinations, islice, product

from evalgate.checks.grounding import english
from evalgate.checks.grounding.catalog import Catalog
from evalgate.checks.grounding.claims import is_content, stem, with_synonyms
from evalgate.checks.grounding.clauses import Clause
from evalgate.checks.grounding.facts import Fact, take_facts
from evalgate.checks.grounding.records import Contents, Field, Record, split_words, stated_keys, terms
from evalgate.common.text import listing, quote

_MAX_OWN = 12  # values of one topic that are compared and worked with
_NEIGHBOURS = 8
_SMALL = 100
_MAX_UNSTATED_COUNT = 9
_ADDING = re.compile(rf"(?i)\b(?:{english.ADDING})\b")
_COMPARING = re.compile(rf"(?i)\b(?:{english.COMPARING})\b")
_BOUNDING = re.compile(rf"(?i)(?:\b|(?=n't))(?:{english.BOUNDING})\b(?: \w+)? $")
_NEXT_WORD = re.compile(r" [a-z]++")


def swaps(clauses: Sequence[Clause], catalog: Catalog) -> Iterator[str]:
    earlier: deque[Fact] = deque(maxlen=_NEIGHBOURS)
    for clause in clauses:
        named = _innermost(catalog.namesakes(clause.topic.records)) if clause.facts else []
        contents = list(dict.fromkeys(each for record in named for each in record.contents))
        for fact in clause.facts:
            is_held = any(key in each.keys for each in contents for key in stated_keys(fact))
            if named and not is_held and (miss := _swap(fact, clause, named, contents, list(earlier), catalog)):
                yield miss
            if fact.values:
                earlier.append(fact)


def _innermost(records: list[Record]) -> list[Record]:
    """Of an order and one of its items, the item is meant."""
    outer = {each for record in records for each in record.lineage[1:]}
    return [record for record in records if record not in outer]


def _swap(
    fact: Fact, clause: Clause, named: list[Record], contents: list[Contents], earlier: list[Fact], catalog: Catalog
) -> str | None:
    """The miss, if a like field of another record holds the fact and nothing else accounts for it."""
    holders = catalog.holders(fact)
    rivals = [each for each in holders if _is_comparable(fact, each) and _own(contents, each.topic)]
    before, _, after = clause.text.partition(fact.text)
    if not rivals or _BOUNDING.search(before) or (fact.kind in ("when", "number") and not clause.is_asserted):
        return None
    said = set(terms(clause.text))
    if (
        fact.kind == "number" and fact.values[0] % 1 == 0 and fact.values[0] < _SMALL
    ):  # small numbers are everywhere, so the clause must say which field it means
        rivals = [each for each in rivals if with_synonyms(set(terms(each.path))) & said]
        if not rivals:
            return None
    rival = max(rivals, key=lambda each: len(said.intersection(terms(each.path))))
    own = _own(contents, rival.topic)
    names = {term for record in named for name in record.names for term in terms(name)}
    if any(names & sentence for sentence in catalog.sentences_with(fact)):
        return None
    if any(_is_described(each.record, said - names, contents) for each in rivals):
        return None
    if any(_is_referred_to(each.record, said, named) for each in rivals):
        return None
    if _is_worked_out(fact, clause, own, earlier, catalog):
        return None

    following = _NEXT_WORD.match(after)
    # Once the record's own value is stated, a second one is likely to be about something else.
    meant = [each for each in own if stem(each.words[-1]) in said] or own
    own_is_stated = any(not each.keys.isdisjoint(clause.topic.stated) for each in meant)
    near = take_facts(clause.text if own_is_stated else before + (following[0] if following else ""))[1]
    if not _is_plain(near, names | with_synonyms(set(terms(rival.path))), contents):
        has_other_source = any(each.topic != rival.topic for each in holders if _may_supply(fact, each))
        if has_other_source or own_is_stated or not clause.topic.is_sure:
            return None
    shown = [each for each in meant if each.path == rival.path] or meant
    label = next((record for record in named if shown[0].record in record.lineage), named[0]).label
    has = listing(list(dict.fromkeys(str(each) for each in shown if each.record is shown[0].record)), 3)
    return (
        f"{quote(fact.text, 80)} for {quote(label, 80)}, which has {has}; {quote(rival.record.label, 80)} has {rival}"
    )


def _own(contents: list[Contents], topic: str) -> list[Field]:
    return list(islice((field for each in contents for field in each.by_topic.get(topic, ())), _MAX_OWN))


def _is_comparable(fact: Fact, field: Field) -> bool:
    """Whether the field is one value of the fact's sort, and not prose or a date that has the same digits."""
    if not 0 < len(field.facts) <= 2 or (isinstance(field.value, str) and field.value.count(" ") > 3):
        return False
    return bool(field.facts[0].values) if fact.values else field.facts[0].kind == fact.kind


def _may_supply(fact: Fact, field: Field) -> bool:
    return any(each.values for each in field.facts) if fact.values else True


def _is_described(record: Record, said: set[str], contents: list[Contents]) -> bool:
    """Whether the clause has a value that sets this record apart from the named ones, such as its brand."""
    values = (set(terms(each.value)) for each in record.fields[:_MAX_OWN] if _is_word(each))
    return any(value and value <= said and not any(value <= each.terms for each in contents) for value in values)


def _is_referred_to(record: Record, said: set[str], named: list[Record]) -> bool:
    """Whether the clause reaches this record through a field of a named one, as "Ana's manager" does."""
    links = (each for one in named for each in one.fields[:_MAX_OWN] if each.value in record.names)
    return any(each.value not in each.record.names and stem(each.words[0]) in said for each in links)


def _is_word(field: Field) -> bool:
    return isinstance(field.value, str) and len(field.value) < 40 and not field.facts


def _is_plain(text: str, expected: set[str], contents: list[Contents]) -> bool:
    """Whether the words around a fact speak only of the record and its fields, and not of a budget or a fee."""
    words = {stem(word) for word in split_words(text) if is_content(word)} - expected
    return all(any(word in each.terms for each in contents) for word in words)


def _is_worked_out(fact: Fact, clause: Clause, own: list[Field], earlier: list[Fact], catalog: Catalog) -> bool:
    """Whether the named records' own values lead to it, so that another record has it by chance."""
    if fact.kind not in ("amount", "number"):
        return False
    value = fact.values[0]
    values = _numbers(own)
    others = [each for each in clause.facts if each is not fact and each.values]
    counts = [each.values[0] for each in others if each.kind == "number"]
    counts += _numbers(each for mine in own for each in mine.record.fields[:_MAX_OWN] if _is_count(each))
    rates = [each.values[-1] for each in others if each.kind == "percent"]
    factors = {*counts, *(1 / count for count in counts if count), *(f for r in rates for f in (r, 1 + r, 1 - r))}
    results = {a * factor for a, factor in product(values, factors)}
    if len({each.record.label for each in own}) > 1:
        results.add(sum(values, Decimal()))
    compares = _COMPARING.search(clause.text)
    if compares or _ADDING.search(clause.text):
        shown = [each.values[0] for each in [*earlier, *others][::-1][:_NEIGHBOURS] if each.kind == fact.kind]
        results.update(accumulate(shown))
        results.update(c for a, b in combinations([*values, *shown], 2) for c in (a + b, abs(a - b)))
        results.update(a * count for a in [*values, *shown[:1]] for count in range(2, _MAX_UNSTATED_COUNT + 1))
    # The other side of a difference may go unnamed.
    sides = (side for a in values for side in (a + value, abs(a - value)))
    return value in results or bool(compares and any(catalog.has_value(side, own[0].topic) for side in sides))


def _numbers(fields: Iterable[Field]) -> list[Decimal]:
    return [value for each in fields for fact in each.facts[:1] for value in fact.values[:1]]


def _is_count(field: Field) -> bool:
    return field.words[-1] in english.COUNT_KEYS
