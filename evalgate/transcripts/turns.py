"""Finding one turn in a thread that may hold the whole conversation."""

import re
from collections.abc import Sequence
from typing import TypeGuard

from evalgate.common.errors import CallError
from evalgate.record.reply import Message
from evalgate.transcripts.events import Called, Event, Spent

NO_TURNS = "the case has `turns`, so its recording needs `messages`, with a user message for each turn"

_START = -1  # stands for a user message that the thread leaves out
_WORD = re.compile(r"[0-9A-Za-z]+|\S")


def find_turn(events: list[Event], prompt: str, earlier: Sequence[str], following: str | None) -> slice:
    """The events that follow this prompt's own user message, up to the following prompt's."""
    thread = _Thread(events)
    own = thread.opening(prompt, earlier, last=following is None)
    if following is None:
        return slice(own + 1, None)
    end = thread.holding(following, own) or [at for at in _after_speech(events) if at > own]
    if own == _START and not end:
        raise CallError(NO_TURNS)
    return slice(own + 1, min(end, default=None))


def without_injected(events: list[Event]) -> list[Event]:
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

    def opening(self, prompt: str, earlier: Sequence[str], *, last: bool) -> int:
        past = [_START]
        for old in earlier:
            past += self.holding(old, past[-1])[:1]
        if not (found := self.holding(prompt, past[-1])):
            return self._unmatched(prompt, earlier, past[1:])
        # An agent that never forgets holds the same message from earlier trials too.
        own = max(at for at in found if self._users[at] == self._users[found[0]]) if last else found[0]
        is_reminder = own == min(self._users) and any(isinstance(event, Called) for event in self._events[:own])
        return _START if is_reminder else own

    def _unmatched(self, prompt: str, earlier: Sequence[str], past: list[int]) -> int:
        """No later message holds the prompt: the agent reworded it, or returned only part of the thread."""
        openings = [at for at in self._users if at == 0] + _after_speech(self._events)
        if not past:
            return openings[len(earlier)] if 0 < len(earlier) < len(openings) else _START
        if len(past) == 1 and _words(prompt) in self._users[past[0]]:
            return past[0]  # the thread holds this turn alone, and it repeats an earlier one
        own = next((at for at in openings if at > past[-1]), past[-1])
        if self._users[own] in map(_words, earlier):
            raise CallError("the reply holds only earlier turns of the conversation, and no answer to this prompt")
        return own


def _after_speech(events: list[Event]) -> list[int]:
    """The user messages that directly follow the assistant's words."""
    found, listening = [], False
    for at, event in enumerate(events):
        if listening and _is_user(event):
            found.append(at)
        if not isinstance(event, Spent):
            listening = isinstance(event, Message) and event.role == "assistant"
    return found


def _is_user(event: Event) -> TypeGuard[Message]:
    return isinstance(event, Message) and event.role == "user"


def _words(text: str) -> str:
    """Text with its words set apart, so that spacing makes no difference and `no` is not found in `nothing`."""
    return f" {' '.join(_WORD.findall(text))} "
