"""Answers one trial's requests from its tape in the baseline's recording."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial

from evalgate.common.text import quote
from evalgate.record.reply import Json, Message
from evalgate.traffic.clocks import is_a_date
from evalgate.traffic.pacing import Pace
from evalgate.traffic.recording import Recording
from evalgate.traffic.responses import Reading, error_in, read_response
from evalgate.traffic.rewriting import rewritten
from evalgate.traffic.sent import Found, Sent, other_key, without_credentials
from evalgate.traffic.tape import METADATA, Exchange, Request, Response, Tape, without_metadata
from evalgate.traffic.volatile import Counterparts, Match, Volatile
from evalgate.transcripts.events import Called

_WORKED_OUT = 0.9  # what is left of a budget differs a little from run to run


class Playback:
    """Gives each recorded answer once, in any order. Replay ends at the first request that has no answer."""

    def __init__(
        self, recording: Recording | None, tape: Tape, replays: bool, volatile: Volatile | None = None
    ) -> None:
        """Without a `recording`, the tape holds all its parts."""
        self.recording, self.tape = recording, tape
        self.replays = replays  # otherwise the tape is only there to be compared with
        self.counterparts = Counterparts(volatile or Volatile(), tape.clock)
        self.why_missed = ""  # if no difference in the request shows it
        self.has_missed = False
        self.longest_turn = 0.0  # the recorded trial's, in seconds
        self._matches: dict[tuple[str, str], Match | None] = {}  # by the parts' digests
        self.rewind()

    def rewind(self) -> None:
        self.pace = Pace(self.tape.exchanges)
        self._left = list(self.tape.exchanges)

    @property
    def is_used_up(self) -> bool:
        return not self.has_missed and all(each.was_cancelled for each in self._left)

    def part(self, digest: str) -> Json:
        return self.recording.part(self.tape, digest) if self.recording else self.tape.part(digest)

    def remove_credentials(self) -> Found:
        """Mask and return the credentials that an older evalgate left in the requests' fields."""
        found: Found = {}

        @cache
        def cleaned(name: str, digest: str) -> str:
            held: Found = {}
            clean = without_credentials(name, self.part(digest), held)
            found.update(held)
            return self.tape.add_part(clean, {}) if held else digest

        for request in (exchange.request for exchange in self.tape.exchanges):
            request.fields = {name: cleaned(name, digest) for name, digest in request.fields.items()}
        return found

    def note_deadline(self, place: str, seconds: float) -> None:
        """Replay ends at one that the recorded trial would have overrun, unless the baseline had it too."""
        known = (self.recording.deadlines if self.recording else {}) | self.tape.deadlines
        is_old = seconds >= _WORKED_OUT * known[place] if place in known else seconds in known.values()
        if self.replays and seconds < self.longest_turn and not is_old:
            self.replays = False
            self.why_missed = (
                f"A timeout of {seconds:g} s is new, and the recorded turn took {self.longest_turn:.2f} s."
            )

    def answer(self, request: Request, sent: Sent, today: Tape) -> tuple[Exchange | None, Response | None]:
        """The recorded call and its response, with today's ids and times in it. Neither, if the call is to be live.

        Without a key, a call that failed in the baseline fails as it did then. One that was cancelled has no response.
        """
        self.counterparts.now = today.clock
        exchange = self._take(request, sent, today)
        if exchange and exchange.was_cancelled and self.replays and not self.has_missed:
            return exchange, None
        response = (_good(exchange) or (exchange.failure if sent.missing_key else None)) if exchange else None
        if response and not self.has_missed:
            if response.is_success and response.is_too_slow_for(sent.timeout):
                self.why_missed = f"The client's timeout of {sent.timeout:g} s is shorter than the recorded wait."
            elif self.replays:
                response = self._for_today(response, sent, today)
        self.has_missed |= bool(self.why_missed or not response)
        return (exchange, response) if self.replays and not self.has_missed else (None, None)

    def _take(self, request: Request, sent: Sent, today: Tape) -> Exchange | None:
        def order(exchange: Exchange) -> tuple[bool, bool]:
            return not exchange.response, exchange.request.digest != request.digest

        for exchange in sorted(self._left, key=order):
            if self._is_the_same(exchange.request, request, sent.routing, today):
                self._left = [each for each in self._left if each is not exchange]
                self.pace.note_asked(exchange)
                return exchange
        return None

    def _is_the_same(self, old: Request, new: Request, routing: Collection[str], today: Tape) -> bool:
        if not old.has_routing:
            old.headers = old.headers | {name: new.headers[name] for name in routing}
        if _settings(old) != _settings(new) and old.digest != new.digest:
            return False
        # The newest message comes first, as that is where two requests of one trial differ.
        parts = zip(reversed([*old.system, *old.thread]), reversed([*new.system, *new.thread]), strict=True)
        if is_the_same := self.counterparts.pair(self._match(*pair, today) for pair in parts):
            old.digest = new.digest  # so that it is not reported as a change
            if new.lacks_its_key and old.lacks_its_key is False:
                self.why_missed = "The request carries no key, or `None` for one, where the baseline's had a key."
            self.why_missed = self.why_missed or other_key(old.key_variables, new.key_variables)
        return is_the_same

    def _match(self, old: str, new: str, today: Tape) -> Match | None:
        if (old, new) not in self._matches:
            now = today.part(new)
            self._matches[old, new] = self.counterparts.compare(
                now if old == new else without_metadata(self.part(old)), now
            )
        return self._matches[old, new]

    def _for_today(self, response: Response, sent: Sent, today: Tape) -> Response:
        counterparts = self.counterparts
        if not counterparts.keep(response.body):
            self.why_missed = "The recorded answer makes up an id that this trial already uses."
        if not (changed := counterparts.changed):
            return response
        replaced: set[str] = set()

        def replacements(text: str) -> list[tuple[int, int, str]]:
            found = counterparts.volatile.replacements(text, changed)
            replaced.update(text[start:end] for start, end, _ in found)
            return found

        response = replace(response, body=rewritten(response.body, replacements))
        left = self._left_over(read_response(sent.api, response, sent.model), today)
        # A date that is still in today's requests was typed, or is data, even if it once was the clock's as well.
        moments = [each for each in replaced if each in counterparts.moments]
        asked = (
            json.dumps([*today.parts.values(), *today.large_parts.values()], ensure_ascii=False)
            if left or moments
            else ""
        )
        doubtful = [*(each for each in left if not _has(asked, each)), *(each for each in moments if each in asked)]
        if stale := min(doubtful, default=None):
            self.why_missed = f"The recorded answer has {quote(stale, 60)}, which rests on that run's clock or ids."
        return response

    def _left_over(self, reading: Reading, today: Tape) -> list[str]:
        """What the model may have made of an old value: its digits alone, or a date that it worked out."""
        counterparts, moments = self.counterparts, self.counterparts.volatile.moments
        arguments = json.dumps([event.args for event in reading.events if isinstance(event, Called)])
        said = " ".join([arguments, *(event.text for event in reading.events if isinstance(event, Message))])
        # If the model was told the time, that may have been in any zone.
        then, now = (partial(tape.clock.shows, is_placed=bool(counterparts.moments)) for tape in (self.tape, today))
        old = [value for value in moments(said) if then(value) and not now(value)]
        dates = filter(is_a_date, moments(arguments)) if counterparts.is_another_day else ()
        return [*counterparts.cores_in(said), *old, *dates]


def _has(asked: str, value: str) -> bool:
    return bool(re.search(rf"{re.escape(value)}(?![0-9a-f])(?<![0-9]{re.escape(value)})", asked))


def _good(exchange: Exchange) -> Response | None:
    """An earlier release recorded some errors as responses."""
    return exchange.response if exchange.response and not error_in(exchange.response) else None


def _settings(request: Request) -> object:
    """All that must be exactly equal."""
    fields = [pair for pair in request.fields.items() if pair[0] not in METADATA]
    return request.address, request.headers, fields, len(request.system), len(request.thread)
