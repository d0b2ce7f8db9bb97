"""Records the calls that a trial makes to the config's `services`, and answers those that the baseline recorded.

A service has state, which a replayed write does not reach. So an answer is replayed only after the writes that came
before it in the baseline, and no call goes live to a host that lacks a write.
"""

import gzip
import json
import re
import time
import zlib
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from urllib.parse import urlsplit

from evalgate.common.json_text import with_texts
from evalgate.common.masking import MASK, Masker
from evalgate.common.secrets import (
    is_ordinary,
    looks_random,
    names_a_credential,
    suggests_a_credential,
)
from evalgate.record.reply import Json
from evalgate.record.traffic import Difference
from evalgate.traffic.clocks import Clock
from evalgate.traffic.differences import service_difference
from evalgate.traffic.failures import Failure
from evalgate.traffic.playback import Playback
from evalgate.traffic.sent import PLACEHOLDER, Sent, credentials_of, other_key
from evalgate.traffic.service_requests import (
    Asked,
    Served,
    comparable_request,
    digest_of,
    host_of,
    issued_credentials,
    named_values,
    request_as_text,
)
from evalgate.traffic.tape import HOLDS_A_SECRET, Response, ServiceCall, Tape
from evalgate.traffic.volatile import Match, Volatile, spliced

LARGEST_BODY = 4 * 2**20

_MADE_UP_ID = re.compile(
    r"(request|idempotency|correlation|trace|client_?(message|token)|rpc)[-_]?(id|key)?$", re.IGNORECASE
)
_TAG = re.compile(r"(request|correlation|trace)-?id$|idempotency")
_BUSY = (429, 502, 503, 504)


def pattern_of(services: Iterable[str]) -> str:
    """Matches the start of each URL that is one of theirs."""
    patterns = []
    for service in services:
        parts = urlsplit(service if "://" in service else f"//{service}")
        host = re.escape(re.sub(r":\d+\Z", "", parts.netloc))
        port = {None: r"(:\d+)?", 80: "(:80)?", 443: "(:443)?"}.get(parts.port, f":{parts.port}")
        path = re.escape(parts.path.rstrip("/"))
        patterns.append(rf"(?i:{parts.scheme or 'https?'}://([^/@]*@)?{host}){port}{path}([/?#]|\Z)")
    return "|".join(patterns) or "(?!)"


@dataclass
class Services:
    """What a run's trials share."""

    names: Sequence[str] = ()
    environ: Mapping[str, str] = field(default_factory=dict)
    can_restart: bool = True  # a run that lacks a key cannot start again live
    # What the agent's import left each trial with.
    behind: set[str] = field(default_factory=set)
    departed: set[str] = field(default_factory=set)
    # For each idempotency key of a replayed call, the recorded one.
    once: dict[str, str] = field(default_factory=dict)
    borrowed: set[str] = field(default_factory=set)  # the digests of reads that another trial made in the baseline

    def __post_init__(self) -> None:
        values = (value.strip() for name, value in self.environ.items() if suggests_a_credential(name))
        self.keys = {value for value in values if not is_ordinary(value)}
        self._variables: dict[str, list[str]] = defaultdict(list)
        for name, value in self.environ.items():
            self._variables[value.strip()] += (
                [name] if suggests_a_credential(name) or not is_ordinary(value.strip()) else []
            )

    def key_variables(self, sent: Sent) -> list[str]:
        found = (name for key in sent.credentials for name in self._variables.get(key, ()))
        return sorted(filter(None, {sent.missing_key, *found}))


class ServiceCalls:
    """Those of one try. A fixture's and a check's are among them, since they set up and read the same state."""

    def __init__(
        self, services: Services, tape: Tape, playback: Playback | None, masker: Masker, aliases: Mapping[str, str]
    ) -> None:
        self.shared, self._tape, self._playback, self._masker, self._aliases = services, tape, playback, masker, aliases
        tape.service_names = list(services.names)
        self.replayed = self.live = 0
        self.other_hosts: set[str] = set()
        self.credentials: set[str] = set()
        self.behind = set(services.behind)  # the hosts that lack a write, since it was replayed
        self.difference: Difference | None = None  # the first
        self.why_live = ""  # the last call, if no difference shows it
        self._departed = set(services.departed)  # the hosts whose state is no longer the baseline's
        self._untied: set[str] = set()
        self._left = list(playback.tape.services) if playback else []
        self._taken: list[ServiceCall] = []
        self._echoes: dict[str, str] = {}  # today's for each time and tag that a service may have kept from a write
        self._instead: dict[str, Json] = {}  # by host, the first request that took another trial's response
        self._steps, self._waited_until = count(1), 0.0
        self._idempotent: dict[str, int] = {}
        self._busy: list[ServiceCall] = []
        self._began: dict[int, float] = {}

    @property
    def outage(self) -> Failure | None:
        """A busy service is no more the agent's doing than a busy model is, unless a later call to it was answered."""
        for call in self._busy:
            later = (each for each in self._tape.services if each.host == call.host and each.began > call.began)
            if not any(each.response and each.request["url"] == call.request["url"] for each in later):
                return Failure(f"a call to {call.request['url']} {call.flaw}", may_pass=True)
        return None

    def hand_on(self) -> None:
        """After the agent's import, whose writes every trial rests on."""
        self.shared.behind = self.behind
        self.shared.departed = self._departed | {each.host for each in self._left if each.writes}

    def begin(
        self, asked: Asked, was_told: Callable[[str], bool], *, is_comparable: bool
    ) -> tuple[ServiceCall, Served | None]:
        """`is_comparable` unless a live answer of the model could have steered the agent."""
        self._tape.clock.tick()
        request = self._without_credentials(comparable_request(asked), asked, was_told)
        for name in [name for name in asked.headers if "idempotency" in name]:  # what counts is who shares one
            request["headers"][name] = f"key {self._idempotent.setdefault(asked.headers[name], len(self._idempotent))}"
        call = ServiceCall(host=host_of(asked.url), request=request, writes=asked.writes, began=next(self._steps))
        call.key_variables, call.drawn = self.shared.key_variables(asked.sent), asked.drawn
        call.tags = {name: value for name, value in asked.headers.items() if _TAG.search(name)}
        self._tape.services.append(call)
        self.why_live = ""
        if old := self._recorded(call, asked, is_comparable=is_comparable and not self.live):
            return call, self._replay(old, call)
        self._began[call.began] = time.monotonic()
        self.live += 1
        if call.writes:
            self._departed.add(call.host)
        return call, None

    def hear_untied(self, asked: Asked) -> None:
        """A live call that may be this trial's."""
        self.live += 1
        self.why_live = (
            "The call could not be tied to one trial; start it with `asyncio.to_thread` or a `ThreadPoolExecutor`."
        )
        if asked.writes:
            self._departed.add(host_of(asked.url))
            self._untied.add(host_of(asked.url))

    def end(self, call: ServiceCall, served: Served, timeout: float | None, *, is_whole: bool) -> None:
        now, began = time.monotonic(), self._began.pop(call.began)
        seconds, self._waited_until = round(now - max(began, self._waited_until), 3), now
        call.ended = next(self._steps)
        try:
            text = served.body.decode()
        except UnicodeDecodeError:
            text, call.is_binary = served.body.decode("latin-1"), True
        # A 401 is about the credentials, which are no part of the request.
        if served.status < 200 or served.status >= 500 or served.status in (401, 408, 429):
            call.flaw = f"got {served.status or 'no response'}"
            self._busy += [call] if served.status in _BUSY else []
        elif not is_whole or len(served.body) > LARGEST_BODY:
            call.flaw = f"got a response that was not read to its end, or is over {LARGEST_BODY >> 20} MB"
        elif secrets := issued_credentials(text, served):
            self._masker.learn(each for each in secrets if not is_ordinary(each))
            call.flaw = HOLDS_A_SECRET
        else:
            response = Response.of(served.status, served.headers, b"")
            response.headers |= {
                name: value
                for name, value in served.headers.items()
                if name.startswith("content-") and name not in ("content-type", "content-length")
            }
            response = replace(response, body=text, seconds=seconds, waited=round(now - began, 3), timeout=timeout)
            call.response, call.reason, call.url = _renamed((response, served.reason, served.url), self._aliases)

    def to_store(self, *, with_responses: bool) -> list[ServiceCall]:
        """What a host answered may rest on a write that the trial's tape lacks."""
        return [
            replace(call, response=None, flaw="ran beside a write that could not be tied to one trial")
            if call.host in self._untied
            else replace(call, response=call.response if with_responses else None)
            for call in self._tape.services
        ]

    def dropped(self) -> Difference | None:
        """The first call that the baseline made, and this trial did not."""
        named = re.compile(pattern_of(self.shared.names))
        gone = (each for each in self._left if each.response and named.match(each.request["url"]))
        if self.live or not (old := next((each for each in gone if each.digest not in self.shared.borrowed), None)):
            return None
        clock, new = self._tape.clock, self._instead.get(old.host)
        return service_difference(old.host, self._shown(old.request, clock), self._shown(new, clock) if new else "")

    def _without_credentials(self, request: Json, asked: Asked, was_told: Callable[[str], bool]) -> Json:
        """What may be either a key or an argument, such as `key=`, is kept as a digest, so that it still decides."""
        found = credentials_of(asked.url, asked.headers, asked.body)
        text = json.dumps([request, asked.url, dict(asked.headers)])
        hidden = {key: MASK for key in self.shared.keys if key in text or key in found}
        for value, name in found.items():
            is_sure = names_a_credential(name) and name != "token"
            if is_sure and not was_told(value):
                hidden[value] = MASK
            elif not (is_ordinary(value) or was_told(value) or value in self._aliases):
                hidden.setdefault(value, digest_of(value.encode()))
        self.credentials |= {value for value in hidden if value and PLACEHOLDER not in value}
        self._masker.learn(self.credentials)
        within = {value: hidden[value] for value in sorted(hidden, key=len, reverse=True) if not is_ordinary(value)}
        request = with_texts(_renamed(request, within), lambda text: hidden.get(text, text) if text else text)
        request["headers"] = {  # one may hold a key under any name
            name: digest_of(value.encode()) if looks_random(value) and not name.endswith("id") else value
            for name, value in _renamed(request["headers"], self._aliases).items()
        }
        return _renamed(request, self._aliases)

    def _recorded(self, call: ServiceCall, asked: Asked, *, is_comparable: bool) -> ServiceCall | None:
        if not (playback := self._playback):
            return None
        if not re.match(pattern_of(playback.tape.service_names), asked.url):
            self.why_live = f"The baseline did not record {call.host}; it does from the next `--base` run on."
            return None
        if asked.body is None:
            self.why_live = f"A request to {call.host} is streamed or too large, so it cannot be compared."
            return None
        counterparts = playback.counterparts
        counterparts.now = self._tape.clock
        matches = [(old, counterparts.compare(old.request, call.request)) for old in self._left]
        equal = [
            (old, match)
            for old, match in matches
            if match and old.host == call.host and _are_made_up(match, old, call, counterparts.volatile)
        ]
        equal.sort(key=lambda pair: pair[0].request != call.request)
        # One that failed in the baseline stands for its retry.
        failed = [old for old, _ in equal if not old.response]
        for old, match in equal:
            if old.response and self._may_replay(old, call, match, failed, asked.sent.timeout):
                tries = [each for each in failed if each.began < old.began]
                self._left = [each for each in self._left if each is not old and each not in tries]
                self._taken.append(old)
                return old if playback.replays else None
        if not equal and (borrowed := self._borrowed(call, asked.sent.timeout)):
            return borrowed if playback.replays else None
        if failed and failed[0].flaw and not self.why_live:
            self.why_live = f"In the baseline, this call to {call.host} {failed[0].flaw}, so it was not recorded."
        if is_comparable and not (self.why_live or failed):
            self.difference = self._difference(call, playback.tape.clock)
        return None

    def _borrowed(self, call: ServiceCall, timeout: float | None) -> ServiceCall | None:
        """Behind a cache, a read is made by whichever trial needs it first."""
        assert self._playback
        has_written = any(each.writes and each.host == call.host for each in self._tape.services)
        is_repeated = any(each.request == call.request for each in self._tape.services[:-1])  # as when it polls
        recording = None if has_written or is_repeated else self._playback.recording
        old = recording.read(call.digest) if recording else None
        if old and self._may_replay(old, call, Match([], []), (), timeout):
            self.shared.borrowed.add(call.digest)
            self._instead.setdefault(call.host, call.request)
            return old
        return None

    def _may_replay(
        self, old: ServiceCall, call: ServiceCall, match: Match, failed: Collection[ServiceCall], timeout: float | None
    ) -> bool:
        assert self._playback
        assert old.response
        counterparts = self._playback.counterparts
        lacking = (each for each in self._left if each.precedes(old) and each not in failed)
        too_early = (each for each in self._taken if old.precedes(each))
        if old.host in self._departed or any(each.writes and each.host == old.host for each in (*lacking, *too_early)):
            self.why_live = f"The writes to {old.host} before this call are not those of the baseline."
        elif why := other_key(old.key_variables, call.key_variables):
            self.why_live = why
        elif old.response.is_too_slow_for(timeout):
            self.why_live = f"The client's timeout of {timeout:g} s is shorter than the recorded wait."
        elif self._playback.replays and old.writes and self._repeats_a_key(old, call):
            self.why_live = f"{old.host} gets one idempotency key where it got two in the baseline."
            self.behind.add(old.host)
        else:
            tags = (pair for pair in _tags(old, call) if pair[0] in old.response.body or old.writes)
            echoed = Match([pair for pair in tags if counterparts.volatile.ids(pair[0])], [])
            return counterparts.pair([match, echoed]) and counterparts.keep(old.response.body)
        return False

    def _repeats_a_key(self, old: ServiceCall, call: ServiceCall) -> bool:
        fields = ([*named_values(each.request), *sorted(each.tags.items())] for each in (old, call))
        keys = zip(*([value for name, value in each if "idempoten" in name.lower()] for each in fields), strict=False)
        return any(self.shared.once.setdefault(today, recorded) != recorded for recorded, today in keys)

    def _replay(self, old: ServiceCall, call: ServiceCall) -> Served:
        today = old if old.is_binary else self._for_today(old, call)
        call.response, call.reason, call.url, call.is_binary = today.response, today.reason, today.url, old.is_binary
        call.ended, self.why_live = next(self._steps), ""
        self.replayed += 1
        if call.writes:
            self.behind.add(call.host)
        response, url = _renamed((call.response, call.url), {name: real for real, name in self._aliases.items()})
        headers = {name: value for name, value in response.all_headers.items() if value}
        body = response.body.encode("latin-1" if old.is_binary else "utf-8")
        if (encoding := headers.pop("content-encoding", "")) in ("gzip", "deflate"):  # the client may undo it by hand
            headers["content-encoding"] = encoding
            body = gzip.compress(body, 1) if encoding == "gzip" else zlib.compress(body, 1)
        return Served(response.status, old.reason, headers, body, url)

    def _for_today(self, old: ServiceCall, call: ServiceCall) -> ServiceCall:
        """With today's value for each that the service repeats. Any other date is its own, even the clock's."""
        assert self._playback
        counterparts = self._playback.counterparts
        stamps = counterparts.volatile.stamps
        texts = (json.dumps(each.request, ensure_ascii=False) for each in (old, call))
        sent = zip(*([text[start:end] for start, end, _ in stamps(text)] for text in texts), strict=False)
        echoes = self._echoes | {before: now for before, now in (*sent, *_tags(old, call)) if before != now}
        self._echoes = echoes if call.writes else self._echoes
        values = ChainMap(echoes, counterparts.ids)

        def for_today(text: str) -> str:
            found = ((start, end, values.get(text[start:end])) for start, end, _ in stamps(text))
            return spliced(text, ((start, end, new) for start, end, new in found if new))

        tags = {before: now for before, now in echoes.items() if not stamps(before)}
        return with_texts(_renamed(old, tags), for_today) if echoes or counterparts.changed else old

    def _difference(self, call: ServiceCall, then: Clock) -> Difference:
        def likeness(old: ServiceCall) -> list[bool]:
            return [old.request[key] == call.request[key] for key in ("url", "method", "query", "body")]

        old = max((each for each in self._left if each.host == call.host), key=likeness, default=None)
        before, after = self._shown(old.request, then) if old else "", self._shown(call.request, self._tape.clock)
        if old and before == after:  # as when two ids have become one
            before, after = (request_as_text(self._masker.data(each.request)) for each in (old, call))
        return service_difference(call.host, before, after)

    def _shown(self, request: Json, clock: Clock) -> str:
        """With a fixed name for each value that would have been paired."""
        assert self._playback
        volatile, text = self._playback.counterparts.volatile, request_as_text(self._masker.data(request))
        names = {value: "<clock>" for value in volatile.moments(text) if clock.shows(value)}
        return volatile.replaced(text, names | {text[start:end]: "<id>" for start, end, _ in volatile.ids(text)})


def _are_made_up(match: Match, old: ServiceCall, new: ServiceCall, volatile: Volatile) -> bool:
    """A model treats one id as it would another. A service looks it up, so one that differs must be known to be new."""

    def made_up(call: ServiceCall) -> set[str]:
        return {*call.drawn, *(value.lower() for name, value in named_values(call.request) if _MADE_UP_ID.search(name))}

    changed = [(before.lower(), now.lower(), now) for before, now in match.ids if before != now]
    if any(old.drawn.get(before) and new.drawn.get(now) is False for before, now, _ in changed):
        return False  # all trials now share it
    then, today = (made_up(each) if changed else () for each in (old, new))
    return all((before in then and now in today) or volatile.is_named(text) for before, now, text in changed)


def _tags(old: ServiceCall, new: ServiceCall) -> list[tuple[str, str]]:
    pairs = ((value, new.tags.get(name)) for name, value in old.tags.items())
    return [(before, now) for before, now in pairs if now and not is_ordinary(before) and MASK not in before]


def _renamed(value: Json, names: Mapping[str, str]) -> Json:
    def renamed(text: str) -> str:
        for old, new in names.items():
            text = text.replace(old, new)
        return text

    return with_texts(value, renamed)
