"""Finding records: by what a text calls them, and by a fact that they hold."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalgate.checks.grounding import english
from evalgate.checks.grounding.claims import is_content, stem
from evalgate.checks.grounding.facts import Fact, find_facts, take_facts
from evalgate.checks.grounding.records import Field, Key, Record, given_keys, split_words, stated_keys, terms

MAX_NAMED = 64  # a word that fits more records than this names none
_MAX_HOLDERS = 8
_MAX_TOPICS = 16
_GRAMMAR = frozenset(english.GRAMMAR)
_IDLE = frozenset(english.AROUND_A_STATUS)
_DENIAL = re.compile(r"(?i)\bnot\b")
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))++[.!?]?")
_SUPERLATIVE = re.compile(r"(?i)\bthe (?:\w+est|(?:most|least) \w+) \w+")  # "the cheapest hotel" is not "Hotel Rex"
_NUMBERED = re.compile(r"(#|\b[A-Za-z]++) ?#?(\d++)\b")

_Name = tuple[frozenset[str], Record]


class Catalog:
    """The records of a conversation, the earliest first."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.position = {record: at for at, record in enumerate(records)}
        self._by_id: dict[str, list[Record]] = defaultdict(list)
        self._by_word: dict[str, list[_Name]] = defaultdict(list)
        self._nouns = {noun for record in records if record.names for noun in _nouns(record)}
        for record in records:
            for name in record.names:
                facts, rest = take_facts(name)
                if len(facts) == 1 and rest.strip("#") == "_":
                    for key in _ids(facts[0], record):
                        self._by_id[key].append(record)
                else:
                    _file(name, record, self._by_word)

    def named_in(self, text: str, facts: Sequence[Fact]) -> list[Record]:
        """The records that the text calls by an id, by a whole name, or by a word of a name."""
        ids = [key for fact in facts if fact.kind in ("name", "number") for key in fact.readings]
        ids += [" ".join(terms(match[1])) + " " + match[2] for match in _NUMBERED.finditer(text)]
        mentions = [found for key in ids if 0 < len(found := self._by_id.get(key, [])) <= MAX_NAMED]
        text = " ".join(word for word in text.split() if "@" not in word and "://" not in word)
        words = set(said := terms(text))
        whole: dict[frozenset[str], list[Record]] = defaultdict(list)
        for name, record in _fitting(said, self._by_word):
            if name <= words:
                whole[name].append(record)
        covered = set[str]().union(*whole)
        loose = terms(" ".join(filter(is_content, split_words(_SUPERLATIVE.sub("", text)))))
        loose = [term for term in dict.fromkeys(loose) if term not in covered and term not in self._nouns]
        parts = ([each for _, each in _fitting([term], self._by_word)] for term in loose)
        mentions += [*whole.values(), *(part for part in parts if part)]
        return _narrowest(mentions) if len(mentions) <= MAX_NAMED else []

    def only_names(self, text: str, records: Sequence[Record]) -> bool:
        """Whether the text says no more than what these records are called, as "and the invoice INV-7" does."""
        names = " ".join(["and both the your", *(name for record in records for name in record.names)])
        return set(terms(take_facts(text)[1])) <= {*terms(names), *self._nouns}

    def status_in(self, heading: str) -> str:
        """The status that is all a heading says, as in "Orders not yet shipped". "Shipping" is none."""
        words = [word for word in split_words(heading) if not word.isdecimal()]
        said = [word for word in _telling(words) if word in english.OUTCOMES or stem(word) not in self._nouns]
        if tuple(said) not in self._statuses or "?" in heading:
            return ""
        start = words.index(said[0])
        status = " ".join(words[start : words.index(said[-1], start) + 1])
        return f"not {status}" if _DENIAL.search(heading) else status

    def described_in(self, text: str) -> list[Record]:
        """The records that the text calls by some other value, such as `"type": "savings"`."""
        words = set(said := terms(text))
        return list(dict.fromkeys(record for name, record in _fitting(said, self._by_value) if name <= words))

    def namesakes(self, records: Sequence[Record]) -> list[Record]:
        """These and the records with the same id, such as a product's line in an order."""
        ids = {"".join(split_words(name)) for record in records for name in record.names}
        same = (each for key in sorted(ids) for each in self._by_id.get(key, [])[-MAX_NAMED:])
        return list(dict.fromkeys([*records, *same]))

    def holders(self, fact: Fact) -> list[Field]:
        """Fields that hold the fact: a few of each topic."""
        topics = (fields for key in stated_keys(fact) for fields in self._by_key.get(key, {}).values())
        return list(dict.fromkeys(each for fields in topics for each in fields))

    def has_value(self, key: Key, topic: str) -> bool:
        return topic in self._by_key.get(key, ())

    def sentences_with(self, fact: Fact) -> list[set[str]]:
        """The terms of the latest statements in prose that hold the fact."""
        return [each for key in stated_keys(fact) for each in self._prose.get(key, [])[-_MAX_HOLDERS:]]

    @cached_property
    def _statuses(self) -> set[tuple[str, ...]]:
        values = {each.value for each in self._fields() if each.words[-1] in english.STATUS_KEYS}
        texts = [*english.OUTCOMES, *(value for value in values if isinstance(value, str))]
        return {tuple(_telling(split_words(text))) for text in texts} - {()}

    @cached_property
    def _by_value(self) -> dict[str, list[_Name]]:
        texts: dict[str, list[Field]] = defaultdict(list)
        for each in self._fields():
            if isinstance(each.value, str) and len(each.value) < 40 and each.words[-1] not in english.STATUS_KEYS:
                texts[each.path].append(each)
        index: dict[str, list[_Name]] = defaultdict(list)
        for path, fields in texts.items():
            if path and len({each.value for each in fields}) > 1:
                for each in fields:
                    _file(each.value, each.record, index)
        return index

    @cached_property
    def _by_key(self) -> dict[Key, dict[str, list[Field]]]:
        index: dict[Key, dict[str, list[Field]]] = defaultdict(dict)
        for each in self._fields():
            for key in each.keys:
                if each.topic in (topics := index[key]) or len(topics) < _MAX_TOPICS:
                    topics[each.topic] = [*topics.get(each.topic, ()), each][-_MAX_HOLDERS:]
        return index

    @cached_property
    def _prose(self) -> dict[Key, list[set[str]]]:
        index = defaultdict(list)
        for text in (each.value for each in self._fields() if isinstance(each.value, str) and " " in each.value):
            for sentence in _SENTENCE.findall(text):
                if not sentence.endswith("?") and (facts := find_facts(sentence)):
                    words = set(terms(sentence))
                    for key in {key for fact in facts for key in given_keys(fact)}:
                        index[key].append(words)
        return index

    def _fields(self) -> Iterator[Field]:
        return (each for record in self.records for each in record.fields)


def _telling(words: list[str]) -> list[str]:
    return [word for word in words if word not in _IDLE]


def _ids(fact: Fact, record: Record) -> set[str]:
    """An id's spellings. A short number is one only after `#` or its noun, as in "event 7"."""
    keys = {key for key in (*fact.readings, *fact.implies) if key in fact.readings or key.isdecimal()}
    short = {key for key in keys if key.isdecimal() and len(key) < 3}
    return keys - short | {f"{noun} {key}" for key in short for noun in ("", *_nouns(record))}


def _nouns(record: Record) -> list[str]:
    """What sort of thing it is, by the keys in `{"hotels": [{"hotel_id": 7}]}`."""
    return [term for text in (record.kind, *(each.path for each in record.fields[:1])) for term in terms(text)]


def _narrowest(mentions: list[list[Record]]) -> list[Record]:
    """In "Acme's invoice 301", the number picks one of Acme's invoices."""
    groups = list(map(set, mentions))
    kept = (each for each, group in zip(mentions, groups, strict=True) if not any(other < group for other in groups))
    return list(dict.fromkeys(record for each in kept for record in each))


def _file(name: str, record: Record, index: dict[str, list[_Name]]) -> None:
    words = [word for word in split_words(name) if word.isalpha() and len(word) > 2 and word not in _GRAMMAR]
    whole = frozenset(terms(name))
    for term in set(terms(" ".join(words))):
        index[term].append((whole, record))


def _fitting(said: list[str], index: dict[str, list[_Name]]) -> Iterator[_Name]:
    for term in dict.fromkeys(said):
        if len(names := index.get(term, ())) <= MAX_NAMED:
            yield from names
