"""Checks on the words of the answer."""

from collections.abc import Iterable
from typing import Self

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject
from evalgate.checks.folding import equals, occurs
from evalgate.common.patterns import search
from evalgate.common.text import quote
from evalgate.parsing.shapes import OneOrMore, Regex, Text, listed


def _quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(quote, texts))


class _TextCheck(DirectCheck):
    default_metric = "containment"
    special_modifiers = frozenset({"scope", "exact"})

    def read(self, subject: Subject) -> str:
        return subject.text(self.modifiers.scope)

    def finds(self, needle: str, text: str) -> bool:
        return occurs(needle, text, exact=self.modifiers.exact, forbidden=self.forbids)

    def found(self, text: str) -> list[str]:
        return [needle for needle in self.value if self.finds(needle, text)]

    def reads_as_strictly(self, other: Self) -> bool:
        new, old = self.modifiers, other.modifiers
        scope_holds = new.scope in (old.scope, "conversation" if self.forbids else "reply")
        # Without folding `5` is found in `15`, so `exact` is only stricter for text that has no number at an edge.
        wordy = not any(text[0].isdigit() or text[-1].isdigit() for text in listed(self.value))
        return scope_holds and (new.exact == old.exact or (wordy and new.exact != self.forbids))


class Contains(_TextCheck):
    """Every string occurs in the output. The score is the share found."""

    key = "contains"
    itemwise = True
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        text = self.read(subject)
        wanted, found = dict.fromkeys(self.value), set(self.found(text))
        if len(found) == len(wanted):
            return Outcome(1)
        missing = _quoted(needle for needle in wanted if needle not in found)
        share = f" (found {len(found)} of {len(wanted)})" if len(wanted) > 1 else ""
        return Outcome(len(found) / len(wanted), f"expected {missing}{share}\ngot {quote(text, EXCERPT)}")


class ContainsAny(_TextCheck):
    """At least one of the strings occurs in the output."""

    key = "contains_any"
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        text = self.read(subject)
        if self.found(text):
            return Outcome(1)
        return Outcome(0, f"expected one of {_quoted(self.value)}\ngot {quote(text, EXCERPT)}")

    def asks_as_much(self, other: Self) -> bool:
        return set(self.value) <= set(other.value)


class NotContains(_TextCheck):
    """None of the strings occurs in the output."""

    key = "not_contains"
    default_metric = "guardrails"
    itemwise = forbids = True
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        text = self.read(subject)
        if not (found := self.found(text)):
            return Outcome(1)
        lines = (line for line in text.splitlines() if self.finds(found[0], line))
        return Outcome(0, f"expected no {_quoted(found)}\ngot {quote(_around(found[0], next(lines, text)), EXCERPT)}")


def _around(needle: str, text: str) -> str:
    """The text from shortly before the needle, so that an excerpt shows it."""
    start = text.lower().find(needle.lower()) - EXCERPT // 3
    return f"…{text[start:]}" if start > 0 else text


class Equals(_TextCheck):
    """The whole output equals the string."""

    key = "equals"
    value: Text

    def score(self, subject: Subject) -> Outcome:
        if any(equals(self.value, text, exact=self.modifiers.exact) for text in subject.texts(self.modifiers.scope)):
            return Outcome(1)
        return Outcome(0, f"expected {quote(self.value)}\ngot {quote(self.read(subject), EXCERPT)}")


class Matches(_TextCheck):
    """Every regular expression is found in the output, which is not folded."""

    key = "matches"
    itemwise = True
    value: OneOrMore[Regex]

    def score(self, subject: Subject) -> Outcome:
        texts = subject.texts(self.modifiers.scope)
        missing = [f"/{pattern}/" for pattern in self.value if not any(search(pattern, text) for text in texts)]
        if not missing:
            return Outcome(1)
        return Outcome(0, f"expected a match for {', '.join(missing)}\ngot {quote(self.read(subject), EXCERPT)}")
