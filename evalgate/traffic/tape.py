"""One trial's calls, as a recording holds them. These fields are a stored format."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Self

from evalgate.common.masking import Masker
from evalgate.common.secrets import suggests_a_credential
from evalgate.record.reply import Json
from evalgate.traffic.apis import GEMINI, Item
from evalgate.traffic.clocks import Clock
from evalgate.traffic.sent import NO_KEY, Sent

HOLDS_A_SECRET = "got a response that holds a secret"
_LARGE_PART = 1024
# A request's fields that say who asks, and often hold a new id in each run.
METADATA = ("metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key")
_OF_A_MESSAGE = ("id", "internal_chat_message_metadata_passthrough")
_NOT_REPLAYED = ("set-cookie", "connection", "keep-alive", "transfer-encoding", "trailer")  # nor any `content-`

_LOOPBACK = re.compile(r"(https?://(?:localhost|127(?:\.\d+){3}|\[::1\])):(\d+)")
_FIRST_PICKED_PORT = 32768  # a lower one was chosen by somebody, and may be another model's


@dataclass(slots=True, kw_only=True)
class Request:
    """`system`, `fields` and `thread` hold the digests of parts, since each request repeats most of the one before."""

    digest: str  # of all that decides the answer
    url: str
    headers: dict[str, str]
    system: list[str]
    fields: dict[str, str]
    thread: list[str]
    lacks_its_key: bool | None = None  # None in an earlier release
    key_variables: list[str] = field(default_factory=list)  # those whose values it carries
    has_routing: bool = False  # an earlier release left the headers that may route a request out of it

    @property
    def address(self) -> str:
        """Its URL, less a loopback port that the system picked, which is another in each run."""
        local = _LOOPBACK.match(self.url)
        return local[1] + self.url[local.end() :] if local and int(local[2]) >= _FIRST_PICKED_PORT else self.url

    @property
    def digest_without_routing(self) -> str:
        return self.digest.partition("+")[0]


@dataclass(slots=True, kw_only=True)
class Response:
    status: int  # 0 if none came
    content_type: str = "application/json"
    body: str = ""
    seconds: float = 0.0  # the wait for it, not counting time shared with another call
    headers: dict[str, str] = field(default_factory=dict)  # the others, less cookies and framing
    waited: float = 0.0  # all of the wait
    timeout: float | None = None  # that of the client which got it

    @classmethod
    def of(cls, status: int, headers: Mapping[str, str], body: bytes) -> Self:
        kept = {
            name: value
            for name, value in headers.items()
            if value.isascii()
            and not (name in _NOT_REPLAYED or name.startswith("content-") or suggests_a_credential(name))
        }
        content_type = headers.get("content-type", "")
        return cls(status=status, content_type=content_type, headers=kept, body=body.decode(errors="replace"))

    @property
    def all_headers(self) -> dict[str, str]:
        return {**self.headers, "content-type": self.content_type}

    def is_too_slow_for(self, timeout: float | None) -> bool:
        """A timeout may be for each piece of a stream, so one that has sufficed before still does."""
        return timeout is not None and timeout < min(max(self.waited, self.seconds), self.timeout or inf)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


@dataclass(slots=True)
class Exchange:
    request: Request
    response: Response | None = None  # only one that may be replayed
    failure: Response | None = None  # what it got instead, for a run that has no key to ask again
    began: float = 0.0  # this and `ended` are seconds into the trial; an earlier release stored neither
    ended: float = 0.0
    was_cancelled: bool = False  # by the agent, since another call's answer came first


@dataclass(slots=True, kw_only=True)
class ServiceCall:
    """A call to one of the config's `services`."""

    host: str
    request: Json  # its method, URL, query, deciding headers and body, less credentials
    writes: bool
    key_variables: list[str] = field(default_factory=list)
    # The request's UUIDs that the agent drew. Each is true if that was in a trial, and not at the import.
    drawn: dict[str, bool] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)  # the headers that give this one request an id
    began: int  # this and `ended` are places in the order of the trial's calls
    ended: int = 0
    response: Response | None = None  # only one that may be replayed
    flaw: str = ""  # why there is none
    reason: str = ""  # the phrase after the status, which a tool may quote
    url: str = ""  # of the response, if the client followed a redirect unseen
    is_binary: bool = False  # so the body is in Latin-1

    @property
    def digest(self) -> str:
        return _digest(json.dumps(self.request))

    def precedes(self, other: "ServiceCall") -> bool:
        return (self.ended or self.began) < other.began

    def masked(self, masker: Masker) -> "ServiceCall":
        """A masked answer is not the service's."""
        if masker.data(answer := [self.response, self.url]) != answer:
            return masker.data(replace(self, response=None, url="", flaw=HOLDS_A_SECRET))
        return masker.data(self)


@dataclass(slots=True)
class ToolOutcome:
    tool: str
    args: str  # this and the result are the digests of parts
    result: str
    sent_in: int = 0  # the place of the first request that held the result
    quotes_a_live_answer: bool = False  # a subagent's, which may differ by chance


@dataclass(slots=True, kw_only=True)
class Tape:
    case: str
    trial: int
    session_id: str
    workspace: str | None = None  # the folder's name
    echoes: list[str] = field(default_factory=list)  # which of `session_id` and `workspace` a response repeats
    clock: Clock = field(default_factory=Clock)
    exchanges: list[Exchange] = field(default_factory=list)
    outcomes: list[ToolOutcome] = field(default_factory=list)
    services: list[ServiceCall] = field(default_factory=list)
    service_names: list[str] = field(default_factory=list)  # the config's, when it was recorded
    deadlines: dict[str, float] = field(default_factory=dict)  # the shortest that each place in the code set
    parts: dict[str, Json] = field(default_factory=dict)
    large_parts: dict[str, Json] = field(default_factory=dict)  # a recording holds each once, for all its tapes

    def blank(self) -> "Tape":
        return Tape(case=self.case, trial=self.trial, session_id=self.session_id)

    def part(self, digest: str) -> Json:
        return self.parts.get(digest, self.large_parts.get(digest))

    def masked(self, masker: Masker, said: list[str]) -> "Tape":
        """The tape as it may be stored. `said` has its responses, with each stream's pieces joined.

        It is blank if one holds a secret: that cannot be masked in the pieces, and a masked answer is not the model's.
        """
        tape = self.blank() if self.repeats_a_secret(masker, said) else self
        services = [call.masked(masker) for call in tape.services]
        return replace(masker.data(replace(tape, services=[])), case=self.case, services=services)

    def repeats_a_secret(self, masker: Masker, said: list[str]) -> bool:
        answers = [*said, *(exchange.response.body for exchange in self.exchanges if exchange.response)]
        return masker.data(answers) != answers

    def add_part(self, value: Json, aliases: Mapping[str, str]) -> str:
        """Store a part and return its digest. `aliases` replace the ids that differ in each trial with fixed names."""
        original = json.dumps(value)
        text = _aliased(original, aliases)
        digest = _digest(text)
        parts = self.large_parts if len(text) >= _LARGE_PART else self.parts
        if digest not in parts:
            parts[digest] = value if text == original else json.loads(text)
        return digest

    def add_request(self, sent: Sent, aliases: Mapping[str, str]) -> Exchange:
        assert sent.api
        self.clock.tick()
        fields = {key: self.add_part(value, aliases) for key, value in sent.fields.items() if key not in METADATA}
        items = _with_numbered_calls(sent.thread) if sent.api is GEMINI else map(without_metadata, sent.thread)
        messages = [(self.add_part(item, aliases), item.get("role") in ("system", "developer")) for item in items]
        # Only a digest of each value is kept, since a gateway's settings may hold a key.
        routing = {name: _digest(_aliased(value, aliases))[:12] for name, value in sent.routing.items()}
        digest = _digest(json.dumps([sent.url, sent.headers, fields, messages]))
        request = Request(
            digest=f"{digest}+{_digest(json.dumps(routing))}" if routing else digest,
            has_routing=True,
            lacks_its_key=not (sent.missing_key or sent.credentials - NO_KEY),
            url=sent.url,
            headers=sent.headers | routing,
            system=[fields[key] for key in sent.api.system if key in fields]
            + [part for part, instructs in messages if instructs],
            fields={key: part for key, part in fields.items() if key not in sent.api.system},
            thread=[part for part, instructs in messages if not instructs],
        )
        self.exchanges.append(Exchange(request))
        return self.exchanges[-1]


def without_metadata(item: Json) -> Json:
    """A message without what a client makes up for it, as Codex does. Where an id points at stored work, it stays."""
    if not isinstance(item, dict) or item.keys().isdisjoint(("role", "call_id")):
        return item
    return {key: value for key, value in item.items() if key not in _OF_A_MESSAGE}


def _aliased(text: str, aliases: Mapping[str, str]) -> str:
    for made_up, name in aliases.items():
        text = text.replace(made_up, name)
    return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _with_numbered_calls(contents: list[Item]) -> list[Item]:
    """Replace call ids with numbers. Gemini gives its calls no ids, so frameworks make up random ones."""
    numbers: dict[str, int] = {}

    def numbered(part: Json) -> Json:
        for key in ("functionCall", "functionResponse", "function_call", "function_response"):
            if isinstance(part, dict) and isinstance(part.get(key), dict) and "id" in part[key]:
                return {**part, key: {**part[key], "id": numbers.setdefault(str(part[key]["id"]), len(numbers))}}
        return part

    return [
        {**item, "parts": list(map(numbered, item["parts"]))} if isinstance(item.get("parts"), list) else item
        for item in contents
    ]
