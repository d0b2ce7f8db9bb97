"""Finding one turn in a thread that may hold the whole conversation."""

import re
from collections.abc import Sequence

from evalgate.errors import CallError
from evalgate.reply import Message
from evalgate.transcripts.events import Event, Spent


def find_turn(events: list[Event], prompt: str, earlier: Sequence[str], following: str | None) -> slice:
    """The events that follow this prompt's own user message, up to the following prompt's."""
    users = {
        at: _spaced(event.text) for at, event in enumerate(events) if _is_user(event) and isinstance(event, Message)
    }
    past = -1
    for old in earlier:
        past = min(_holding(users, old, past), default=past)
    if found := _holding(users, prompt, past):
        # The same words again are a new attempt, unless the thread is known to go on.
        own = found[0] if following else max(at for at in found if users[at] == users[found[0]])
    else:
        own = max(_holding(users, prompt, -1), default=None) or _by_position(events, users, prompt, earlier)
    end = None if following is None else min(_holding(users, following, own), default=None)
    return slice(own + 1, end)


def without_injected(events: list[Event]) -> list[Event]:
    """Drop the user messages that answer nothing the assistant said: a framework put them there."""
    spoken = set(_after_speech(events))
    return [event for at, event in enumerate(events) if at in spoken or not _is_user(event)]


def _holding(users: dict[int, str], prompt: str, after: int) -> list[int]:
    """Later user messages that are this prompt; failing that, those that wrap it in other text."""
    words = _spaced(prompt)
    later = {at: text for at, text in users.items() if at > after}
    if exact := [at for at, text in later.items() if text == words]:
        return exact
    return [at for at, text in later.items() if _tokens(words) in _tokens(text)]


def _by_position(events: list[Event], users: dict[int, str], prompt: str, earlier: Sequence[str]) -> int:
    """The turn's user message when the agent has reworded it, or -1 if the thread starts with the reply."""
    if 0 not in users:
        return -1
    openings = [0, *_after_speech(events)]
    own = openings[min(len(earlier), len(openings) - 1)]
    if users[own] != _spaced(prompt) and users[own] in map(_spaced, earlier):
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


def _is_user(event: Event) -> bool:
    return isinstance(event, Message) and event.role == "user"


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _tokens(text: str) -> str:
    """Text with its words set apart, so that `no` is not found in `nothing`."""
    return " " + " ".join(re.findall(r"[0-9A-Za-z]+|\S", text)) + " "
