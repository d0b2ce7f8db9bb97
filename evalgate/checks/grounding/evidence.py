"""What the agent was given, indexed for look-up."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Self

from evalgate.checks.base import Subject
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.checks.grounding.words import find_words, fold, split_humps, stem, with_synonyms
from evalgate.errors import MissingEvidence
from evalgate.reply import Json


class Evidence:
    def __init__(self, sources: Iterable[Json]) -> None:
        text = "\n".join(dict.fromkeys(_texts(list(sources))))
        words = {part for word in find_words(text) for part in (word, *split_humps(word))}
        self.stems = with_synonyms(set(map(stem, words)))
        self.readings = set(map(fold, words))
        numbers: set[Decimal] = set()
        for fact in find_facts(text):
            self.readings.update(fact.readings, fact.implies)
            numbers.update(fact.values)
        self.numbers = sorted(numbers)

    @classmethod
    def of(cls, subject: Subject) -> Self:
        """Tool results, context and the user's side. Nothing that the agent wrote can support it."""
        turns = [*subject.earlier, *subject.turns]
        if all(turn.reply.tool_calls is None and turn.reply.context is None for turn in turns):
            raise MissingEvidence(
                "the agent reported neither tool calls nor context; have it return `tool_calls` or `context`"
            )
        sources: list[Json] = []
        for turn in turns:
            sources += turn.reply.context or ()
            sources += [call.result for call in turn.reply.tool_calls or ()]
            for message in [turn.prompt, *turn.reply.messages]:
                if message and message.role == "user":
                    sources += [message.text, *(file.data for file in message.attachments if not file.is_image)]
        return cls(sources)

    def has_word(self, word: str) -> bool:
        return stem(word) in self.stems

    def has_fact(self, fact: Fact) -> bool:
        return not self.readings.isdisjoint(fact.readings) or any(map(self._rounds_to, fact.values))

    def _rounds_to(self, value: Decimal) -> bool:
        half = Decimal("0.5").scaleb(int(value.as_tuple().exponent))
        return bisect_left(self.numbers, value - half) < bisect_left(self.numbers, value + half)


def _texts(pending: list[Json]) -> Iterator[str]:
    while pending:
        value = pending.pop()
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            pending += [*value, len(value)]
        elif value is not None:
            yield str(value)
