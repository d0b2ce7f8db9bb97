"""Finding one turn in a thread that may hold the whole conversation."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from evalgate.common.errors import CallError
from evalgate.common.text import as_text, listing, quote
from evalgate.record.reply import Message, Reply
from evalgate.record.turns import turn_starts
from evalgate.transcripts.assembly import assemble
from evalgate.transcripts.events import Aside, Called, Event, Returned

NO_TURNS = "the case has `turns`, so its recording needs `messages`, with a user message for each turn"

_START = -1  # stands for a user message that the thread leaves out
_WORD = re.compile(r"[0-9A-Za-z]+|\S")


class Prompts(NamedTuple):
    own: str
    earlier: Sequence[str] = ()
    last_answer: str = ""
    earlier_calls: Sequence[str] = ()  # the tool of each call that the earlier turns were checked on
    following: str | None = None  # the next turn's, if a recording goes on
    is_recorded: bool = False  # so nothing but its words shows that the thread answers this prompt


def read_turn(events: list[Event], prompts: Prompts) -> Reply:
    """What follows this prompt's own user message, up to the following prompt's."""
    thread = _Thread(events)
    if prompts.is_recorded and any(map(_is_user, events)) and not thread.holding(prompts.own, _START):
        raise CallError(
            f"no user message holds the case's prompt, {quote(prompts.own, 80)}; "
            "record the case again, or leave out its `run` to check the whole recording"
        )
    own = thread.opening(prompts.own, prompts.earlier)
    end = None if prompts.following is None else thread.closing(own, prompts.following, [*prompts.earlier, prompts.own])
    reply = assemble(_without_injected(events[own + 1 : end]), before=events[: own + 1])
    if strays := thread.strays(prompts, own):
        reply.unseen_calls = (
            f"the thread has calls to {listing([f'`{name}`' for name in strays])} that belong to no turn of the case; "
            "return only this turn or the thread of this `session_id`, or list this turn's calls under `tool_calls`"
        )
    return reply


def _without_injected(events: list[Event]) -> list[Event]:
    """Drop the user messages that answer nothing the assistant said: a framework put them there."""
    spoken = set(_after_speech(events))
    return [event for at, event in enumerate(events) if at in spoken or not _is_user(event)]


class _Thread:
    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._users = {at: _words(event.text) for at, event in enumerate(events) if _is_user(event)}

    def holding(self, prompt: str, after: int) -> list[int]:
        """The later user messages that are this prompt; failing that, those that wrap it in other text."""
        words = _words(prompt)
        found = [at for at, text in self._users.items() if at > after and words in text]
        return [at for at in found if self._users[at] == words] or found

    def opening(self, prompt: str, earlier: Sequence[str]) -> int:
        """The position of this turn's user message. The first match is taken, since a later one may be a retry."""
        past = [_START]
        for old in earlier:
            past += self.holding(old, past[-1])[:1]
        if not (found := self.holding(prompt, past[-1])):
            return self._unmatched(prompt, earlier, past[1:])
        own = found[0]
        is_reminder = own == min(self._users) and any(isinstance(event, Called) for event in self._events[:own])
        return _START if is_reminder else own

    def strays(self, prompts: Prompts, own: int) -> Counter[str]:
        """Count, by tool, the calls before this turn that no earlier turn accounts for."""
        before = self._events[: own + 1]
        calls = Counter(event.name for event in before if isinstance(event, Called))
        said = (event for event in reversed(before) if isinstance(event, Message | Returned))
        texts = (event.text if isinstance(event, Message) else as_text(event.result) for event in said)
        # Without the last answer, what looks like an earlier turn can be this turn's first attempt.
        return calls - Counter(prompts.earlier_calls) if any(prompts.last_answer in text for text in texts) else calls

    def closing(self, own: int, following: str, so_far: Sequence[str]) -> int | None:
        """Where the next turn opens, so that no call falls between two turns."""
        with suppress(CallError):  # the next turn will raise it
            if (opening := self.opening(following, so_far)) > own:
                return opening
        end = next((at for at in _after_speech(self._events) if at > own), None)
        if own == _START and end is None:
            raise CallError(NO_TURNS)
        return end

    def _unmatched(self, prompt: str, earlier: Sequence[str], past: list[int]) -> int:
        """No later message holds the prompt: the agent reworded it, or returned only part of the thread."""
        openings = [at for at in self._users if at == 0] + _after_speech(self._events)
        if not past:
            return openings[len(earlier)] if 0 < len(earlier) < len(openings) else _START
        if len(past) == 1 and _words(prompt) in self._users[past[0]]:
            return self.opening(prompt, ())  # the thread holds this turn alone, and it repeats an earlier one
        own = next((at for at in openings if at > past[-1]), past[-1])
        if self._users[own] in map(_words, earlier):
            raise CallError("the reply holds only earlier turns of the conversation, and no answer to this prompt")
        return own


def _after_speech(events: list[Event]) -> list[int]:
    """The user messages that directly follow the assistant's words."""
    speakers = {
        at: event.role if isinstance(event, Message) else "other"
        for at, event in enumerate(events)
        if isinstance(event, Message | Aside | Called | Returned)
    }
    positions = list(speakers)
    return [positions[start] for start in turn_starts(speakers.values())]


def _is_user(event: Event) -> TypeGuard[Message]:
    return isinstance(event, Message) and event.role == "user"


def _words(text: str) -> str:
    """Text with its words set apart, so that spacing makes no difference and `no` is not found in `nothing`."""
    return f" {' '.join(_WORD.findall(text))} "
