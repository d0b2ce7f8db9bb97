"""Checks on the words of the answer."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, product
from typing import NamedTuple, Self

from evalgate.checks.base import EXCERPT, PASSED, SCOPES, DirectCheck, Outcome, Subject
from evalgate.checks.calls import arguments, require_every_call
from evalgate.checks.folding import equals, fold, occurs
from evalgate.checks.pairing import Pairing
from evalgate.common.errors import MissingEvidence
from evalgate.common.reasoning import names_a_tag
from evalgate.common.shapes import OneOrMore, Regex, Text, listed
from evalgate.common.text import as_text, count, quote
from evalgate.common.time_limit import enforce_time_limit, search
from evalgate.record.reply import Json

_JSON_STRING = re.compile(r'(?<!\\)"(?:[^"\\\n]++|\\.)*+"')


class Passage(NamedTuple):
    text: str
    place: str = ""  # such as " in `to` of call 2, `send_mail`"; empty for the reply


def written(subject: Subject, scope: str) -> Iterable[Passage]:
    """What the agent wrote. Any `MissingEvidence` is raised last, so that a search sees every passage first."""
    for passage in chain([Passage(subject.output)], () if scope == "reply" else _written_before(subject, scope)):
        yield passage
        if "\\" in passage.text and (plain := _JSON_STRING.sub(_unescaped, passage.text)) != passage.text:
            yield passage._replace(text=plain)
    subject.require_an_answer(scope)


def _unescaped(string: re.Match[str]) -> str:
    """JSON's escapes would hide a line break or an accent from a search."""
    with suppress(ValueError):
        return f'"{json.loads(string[0])}"'
    return string[0]


def _written_before(subject: Subject, scope: str) -> Iterator[Passage]:
    for number, text in enumerate(subject.texts(scope), start=1):
        yield Passage(text, f" in the agent's message {number}")
    yield from (Passage(turn.reply.output) for turn in subject.turns[:-1])  # structured output is no message
    if scope != "all":
        return
    calls = [call for turn in subject.turns for call in turn.reply.tool_calls or ()]
    for number, call in enumerate(calls, start=1):
        for path, text in _texts(call.args, ""):
            yield Passage(text, f" in {f'`{path}`' if path else 'the arguments'} of call {number}, `{call.name}`")
    for call in subject.tool_calls:
        arguments(call)
    require_every_call(subject)


def retrieved(subject: Subject) -> Iterator[Passage]:
    """The context and the results of successful calls. A failed call's error may only echo what was asked for."""
    replies = [turn.reply for turn in subject.turns]
    calls = [call for reply in replies for call in reply.tool_calls or () if call.status == "ok"]
    yield from (Passage(text) for reply in replies for text in reply.context or ())
    yield from (Passage(text) for call in calls for _, text in _texts(call.result, ""))
    if any(reply.context is None and reply.tool_calls is None for reply in replies):
        raise MissingEvidence("the agent reported neither context nor tool calls; have it return one of the two")
    if silent := next((call for call in calls if call.result is None or call.result_hidden), None):
        raise MissingEvidence(f"the agent did not report the result of `{silent.name}`; have it return `context`")
    require_every_call(subject)


def _texts(data: Json, path: str) -> Iterator[tuple[str, str]]:
    """Each key and value by itself, since JSON's escapes would hide a quote or a line break from a search."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield path, key
            yield from _texts(value, f"{path}.{key}" if path else key)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _texts(item, f"{path}[{index}]")
    elif data is not None:
        if isinstance(data, str) and data.startswith(("{", "[")) and "\\" in data:
            with suppress(ValueError):
                yield from _texts(json.loads(data), path)
        yield path, as_text(data)


# What can stand beside a match and change how its edge is read: as part of a word, a number, a sign or emphasis.
_BEFORE = ("", "x", "1", "-", "1.", "1,", "*", "_")
_AFTER = ("", "x", "1", "000", ".1", ",000", "*", "_")


def entails(found: str, wanted: str, occurs: Callable[[str, str], bool]) -> bool:
    """Whether `occurs(wanted, text)` holds for each text in which `found` occurs.

    `hello world` entails `Hello`, but `5.` does not entail `5`, since it is also found in `5.5`. The matcher itself
    is asked about each way that a match can be spelt and surrounded, so this follows whatever it folds.
    """
    if found == wanted:
        return True
    if not occurs(wanted, found):
        return False
    spellings = {found, fold(found), fold(found).replace("*", "").replace("_", "")}
    texts = map("".join, product(_BEFORE, spellings, _AFTER))
    return all(occurs(wanted, text) for text in texts if occurs(found, text))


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
        missing = [needle for needle in wanted if needle not in found]
        share = f" (found {len(found)} of {len(wanted)})" if len(wanted) > 1 else ""
        message = f"expected {_quoted(missing)}{share}\ngot {self.searched(subject)}"
        return Outcome(len(found) / len(wanted), message, missing)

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
        return Outcome(0, f"expected no {_quoted(found)}\ngot {got}", found)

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
        return Outcome(0, f"expected a match for {_slashed(missing)}\ngot {self.searched(subject)}", missing)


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
        return Outcome(0, f"expected no match for {_slashed(found)}\ngot {_excerpt(passage, match.start())}", found)
