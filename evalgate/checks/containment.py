"""Checks on the words of the answer."""

from collections.abc import Iterable
from typing import Self

from evalgate.checks.base import EXCERPT, PASSED, SCOPES, DirectCheck, Outcome, Subject
from evalgate.checks.entailment import entails
from evalgate.checks.folding import equals, occurs
from evalgate.checks.pairing import Pairing
from evalgate.checks.passages import Passage, retrieved, written
from evalgate.common.errors import MissingEvidence
from evalgate.common.patterns import search
from evalgate.common.reasoning import names_a_tag
from evalgate.common.text import count, quote
from evalgate.common.time_limit import enforce_time_limit
from evalgate.parsing.shapes import OneOrMore, Regex, Text, listed

_MUCH_TEXT = 100_000  # characters to search


def _quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(quote, texts))


def _slashed(patterns: Iterable[str]) -> str:
    return ", ".join(f"/{pattern}/" for pattern in patterns)


def _excerpt(passage: Passage, position: int) -> str:
    """The text from shortly before the position, so that what was found there shows."""
    start = position - EXCERPT // 3
    return quote(f"…{passage.text[start:]}" if start > 0 else passage.text, EXCERPT) + passage.place


class _TextCheck(DirectCheck):
    default_metric = "containment"
    special_modifiers = frozenset({"scope", "exact"})
    scopes = SCOPES

    def passages(self, subject: Subject) -> Iterable[Passage]:
        return written(subject, self.scope)

    def may_be_slow(self, subject: Subject) -> bool:
        return (
            self.can_be_slow
            or self.scope == "all"
            or len(subject.text(self.scope)) * len(listed(self.value)) > _MUCH_TEXT
        )

    def is_in(self, item: str, text: str) -> bool:
        enforce_time_limit()
        return occurs(item, text, exact=self.modifiers.exact, forbidden=self.forbids)

    def find(self, subject: Subject, *, one_decides: bool = False) -> dict[str, Passage]:
        """The items that occur, each with the first passage that has it."""
        items = dict.fromkeys(listed(self.value))
        found: dict[str, Passage] = {}
        for turn in subject.turns[-1:] if self.scope == "reply" else subject.turns:
            if text := turn.reply.with_reasoning:  # only a check on the reasoning's tags reads a reply as it came
                found |= {item: Passage(text) for item in items if names_a_tag(item) and self.is_in(item, text)}
        try:
            for passage in self.passages(subject):
                for item in items:
                    if item not in found and self.is_in(item, passage.text):
                        found[item] = passage
                if len(found) == len(items):
                    break
        except MissingEvidence:
            if not (found and one_decides):
                raise
        return found

    def searched(self, subject: Subject) -> str:
        """What a miss shows in place of the text that was wanted."""
        scope = self.scope
        text = quote(subject.text(scope), EXCERPT)
        return f"{text}, and the arguments of {count(len(subject.tool_calls), 'call')}" if scope == "all" else text

    def reads_as_strictly(self, other: Self) -> bool:
        new, old = self.modifiers, other.modifiers
        wider = SCOPES.index(self.scope) - SCOPES.index(other.scope)
        scope_holds = wider >= 0 if self.forbids else wider <= 0
        # Without folding `5` is found in `15`, so `exact` is only stricter for text that has no number at an edge.
        wordy = not any(text[0].isdigit() or text[-1].isdigit() for text in listed(self.value))
        return scope_holds and (new.exact == old.exact or (wordy and new.exact != self.forbids))


class Contains(_TextCheck):
    """Every string occurs in the output. The score is the share found."""

    key = "contains"
    itemwise = True
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        wanted, found = dict.fromkeys(self.value), self.find(subject)
        if len(found) == len(wanted):
            return PASSED
        missing = _quoted(needle for needle in wanted if needle not in found)
        share = f" (found {len(found)} of {len(wanted)})" if len(wanted) > 1 else ""
        return Outcome(len(found) / len(wanted), f"expected {missing}{share}\ngot {self.searched(subject)}")

    def asks_as_much(self, other: Self) -> bool:
        if self.at_least == 1:
            edited = set(other.value) - set(self.value)
            return all(any(entails(item, wanted, other.is_in) for item in self.value) for wanted in edited)
        # Only a share of the strings is required, so each new string must pair with exactly one old one.
        new, old, pairing = list(set(self.value)), set(other.value), Pairing()
        covers = ([index for index, item in enumerate(new) if entails(item, wanted, other.is_in)] for wanted in old)
        return len(new) == len(old) and (set(new) == old or all(map(pairing.claim, covers)))


class ContextContains(Contains):
    """Every string occurs in the context or in a tool's result. The score is the share found."""

    key = "context_contains"
    special_modifiers = frozenset({"exact"})
    can_be_slow = True

    def passages(self, subject: Subject) -> Iterable[Passage]:
        return retrieved(subject)

    def searched(self, subject: Subject) -> str:
        text = " ".join(passage.text for passage in self.passages(subject))
        return f"{quote(text, EXCERPT)} as context and tool results" if text else "no context and no tool result"


class ContainsAny(_TextCheck):
    """At least one of the strings occurs in the output."""

    key = "contains_any"
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        if self.find(subject, one_decides=True):
            return PASSED
        return Outcome(0, f"expected one of {_quoted(self.value)}\ngot {self.searched(subject)}")

    def asks_as_much(self, other: Self) -> bool:
        added = set(self.value) - set(other.value)
        return all(any(entails(item, allowed, other.is_in) for allowed in other.value) for item in added)


class NotContains(_TextCheck):
    """None of the strings occurs in the output."""

    key = "not_contains"
    default_metric = "guardrails"
    itemwise = forbids = True
    value: OneOrMore[Text]

    def score(self, subject: Subject) -> Outcome:
        if not (found := self.find(subject, one_decides=True)):
            return PASSED
        needle, (text, place) = next(iter(found.items()))
        line = next((line for line in text.splitlines() if self.is_in(needle, line)), text)
        got = _excerpt(Passage(line, place), line.lower().find(needle.lower()))
        return Outcome(0, f"expected no {_quoted(found)}\ngot {got}")

    def asks_as_much(self, other: Self) -> bool:
        edited = set(other.value) - set(self.value)
        return all(any(entails(banned, item, other.is_in) for item in self.value) for banned in edited)


class Equals(_TextCheck):
    """The whole output equals the string."""

    key = "equals"
    scopes = ("reply", "conversation")
    value: Text

    def is_in(self, item: str, text: str) -> bool:
        return equals(item, text, exact=self.modifiers.exact)

    def score(self, subject: Subject) -> Outcome:
        if self.find(subject):
            return PASSED
        return Outcome(0, f"expected {quote(self.value)}\ngot {self.searched(subject)}")

    def asks_as_much(self, other: Self) -> bool:
        return entails(self.value, other.value, other.is_in)


class _PatternCheck(_TextCheck):
    itemwise = True
    value: OneOrMore[Regex]

    def may_be_slow(self, subject: Subject) -> bool:
        """It takes a group to backtrack without end on a short text."""
        return any("(" in pattern for pattern in self.value) or super().may_be_slow(subject)

    def is_in(self, item: str, text: str) -> bool:
        return search(item, text) is not None


class Matches(_PatternCheck):
    """Every regular expression is found in the output, which is not folded."""

    key = "matches"

    def score(self, subject: Subject) -> Outcome:
        found = self.find(subject)
        if found.keys() >= set(self.value):
            return PASSED
        missing = [pattern for pattern in self.value if pattern not in found]
        return Outcome(0, f"expected a match for {_slashed(missing)}\ngot {self.searched(subject)}")


class NotMatches(_PatternCheck):
    """None of the regular expressions is found in the output, which is not folded."""

    key = "not_matches"
    default_metric = "guardrails"
    special_modifiers = frozenset({"scope"})
    forbids = True

    def score(self, subject: Subject) -> Outcome:
        if not (found := self.find(subject, one_decides=True)):
            return PASSED
        pattern, passage = next(iter(found.items()))
        match = search(pattern, passage.text)
        assert match
        return Outcome(0, f"expected no match for {_slashed(found)}\ngot {_excerpt(passage, match.start())}")
