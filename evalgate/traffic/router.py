"""Connects each call that is made in a worker to its trial's recorder, and never by a guess."""

import asyncio
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from evalgate.common.masking import Masker
from evalgate.record.reply import Json, Message
from evalgate.traffic.activity import events_of
from evalgate.traffic.apis import ENDPOINTS
from evalgate.traffic.sent import PLACEHOLDER, Found, Sent, credentials_of
from evalgate.traffic.service_requests import Asked, Served, host_of
from evalgate.traffic.services import LARGEST_BODY, pattern_of
from evalgate.traffic.strays import Strays
from evalgate.traffic.tape import Response, ServiceCall
from evalgate.traffic.trial_recorder import Call, TrialRecorder, refusal

Tell = Callable[[dict[str, Json]], None]

_UNTIED = (
    "a model call could not be tied to one trial, as it came from a thread or a task that trials share; "
    "start it with `asyncio.to_thread` or a `ThreadPoolExecutor`, or return `tool_calls` and `usage`"
)
_SHORTEST_TELLING_PROMPT = 24  # a shorter one may be in another trial's message by chance
_AMBIGUOUS = ("key", "token", "code")  # a tool may have an argument of that name, and pass it on


class CallRouter:
    """The `workers.Listener` for model calls. If it `holds` requests, a worker waits for it before sending each."""

    strays: Strays  # set by the run's recorder, as `importing` is

    def __init__(self, masker: Masker, *, holds: bool, services: Sequence[str] = ()) -> None:
        self._masker = masker
        self.recorders: dict[str, TrialRecorder] = {}  # by session
        self.importing: TrialRecorder | None = None  # until the first trial, it hears every call
        self._abandoned: dict[str, str] = {}  # the last prompts of the sessions whose code may still be running
        self.settings: dict[str, Json] = {"endpoints": ENDPOINTS, "placeholder": PLACEHOLDER, "holds": holds}
        self.settings |= {
            "services": pattern_of(services),
            "has_services": bool(services),
            "largest_body": LARGEST_BODY,
        }
        self._to_services: dict[str, tuple[TrialRecorder, ServiceCall, float | None]] = {}
        self._live: dict[TrialRecorder, dict[str, Call]] = defaultdict(dict)
        self._held: dict[str, asyncio.Task[None]] = {}

    def disconnect(self, session: str, *, broke: bool) -> None:
        """Remove a session's recorder.

        If the agent `broke`, its thread may still make calls, so its prompt is remembered.
        """
        recorder = self.recorders.pop(session)
        self._to_services = {key: each for key, each in self._to_services.items() if each[0] is not recorder}
        if broke:
            self._abandoned[session] = recorder.turns[-1].prompt
        for key, call in self._live.pop(recorder, {}).items():
            if holding := self._held.get(key):
                holding.cancel()
            elif call.heard:
                self.strays.begin(key, call.sent)

    def hear(self, message: dict[str, Json], sessions: Collection[str], tell: Tell) -> None:
        key = message["traffic"]
        body = None if message["body"] is None else b64decode(message["body"])
        if "deadline" in message:
            if owner := self.recorders.get(message["session"]):
                owner.hear_deadline(*message["deadline"])
            return
        if key is None:
            self._hear_other(message, body, sessions)
            return
        if key in self._to_services:
            recorder, made, timeout = self._to_services.pop(key)
            served = Served(message["status"], message["reason"], message["headers"], body or b"", message["url"])
            recorder.services.end(made, served, timeout, is_whole=message["whole"])
            return
        if "status" in message:
            response = Response.of(message["status"], message["headers"], body or b"")
            self._end(key, response, failed=message["failed"], left=message["left"])
            return
        is_post = message["method"] == "POST" or "upgrade" in message["headers"]
        sent = Sent(message["url"], message["headers"], body, is_post=is_post, timeout=message["timeout"])
        if message["service"] and not sent.is_model_call:
            asked = Asked(message["method"], message["url"], message["headers"], body, sent, message["drawn"])
            answer = self._connect_service(key, asked, message["session"], sessions)
            decision = _served(answer) if isinstance(answer, Served) else _decision(Call(sent, answer=answer))
        else:
            call = self._connect(key, sent, message["session"], sessions)
            if call.held_as and (owner := self.recorders.get(message["session"], self.importing)):
                self._hold(key, call, owner, tell)
                return
            decision = _decision(call)
        if self.settings["holds"]:
            tell({"traffic": key, **decision})

    def _end(self, key: str, response: Response, *, failed: bool, left: bool) -> None:
        if holding := self._held.get(key):
            holding.cancel()
        for recorder, calls in self._live.items():
            ended = calls.pop(key, None)
            if ended and ended.heard and ended.heard is not recorder.turn:  # it outlived its turn
                self.strays.begin(key, ended.sent)
            elif ended:
                recorder.end(ended, response, failed=failed, left=left)
        self.strays.end(key, response)

    def _hold(self, key: str, call: Call, recorder: TrialRecorder, tell: Tell) -> None:
        def release(holding: asyncio.Task[None]) -> None:
            del self._held[key]
            if holding.cancelled():  # a thread may still be waiting
                call.answer = call.answer or refusal("this call outlived its trial")
            if call.answer:
                self._live.get(recorder, {}).pop(key, None)
            tell({"traffic": key, **_decision(call)})

        self._held[key] = asyncio.create_task(recorder.hold(call))
        self._held[key].add_done_callback(release)

    def _may_own(self, session: str, sessions: Collection[str]) -> list[TrialRecorder]:
        """The trials that a call with no recorder may be of."""
        has_owner = session in sessions or session in self._abandoned
        return [] if has_owner else [self.recorders[name] for name in sessions if name in self.recorders]

    def _connect_service(
        self, key: str, asked: Asked, session: str, sessions: Collection[str]
    ) -> Served | Response | None:
        if recorder := self.recorders.get(session, self.importing):
            call, answer = recorder.begin_service(asked)
            if not answer:
                self._to_services[key] = recorder, call, asked.sent.timeout
            return answer
        self._masker.learn(asked.sent.credentials)
        answer = refusal(asked.sent.lack) if asked.sent.missing_key else None
        for each in self._may_own(session, sessions):
            each.services.hear_untied(asked)
            each.credentials |= asked.sent.credentials
            answer = each.refuse_service(asked.sent) or answer
        return answer

    def _hear_other(self, message: dict[str, Json], body: bytes | None, sessions: Collection[str]) -> None:
        """A call that is neither to a model nor to a service, and is already on its way."""
        url, recorder = message["url"], self.recorders.get(message["session"])
        found = credentials_of(url, message["headers"], body)
        self._overhear(found, recorder)
        if recorder and recorder.turn and url:
            recorder.services.other_hosts.add(host_of(url))
        if recorder and url:  # a prefix may leave out a path that reads what another wrote
            recorder.refuse_if_behind(url)
        # Its refusal would change a tool's result, and the model's key would then get the blame.
        if url and PLACEHOLDER in str([message["headers"], found, body]):
            sent, owner = Sent(url, message["headers"], body, is_post=False), recorder or self.importing
            for each in [owner] if owner else self._may_own(message["session"], sessions):
                each.lacks_key(sent)

    def _overhear(self, found: Found, recorder: TrialRecorder | None) -> None:
        """Learn the credentials of a call to something other than a model."""
        self._masker.learn(
            value
            for value, name in found.items()
            if not (recorder and (value in recorder.aliases or (name in _AMBIGUOUS and recorder.was_told(value))))
        )

    def _connect(self, key: str, sent: Sent, session: str, sessions: Collection[str]) -> Call:
        recorder = self.recorders.get(session, self.importing)
        answering = [each for name in sessions if (each := self.recorders.get(name)) and each.turn]
        prompt = recorder.turns[-1].prompt if recorder and recorder.turns else self._abandoned.get(session)
        has_owner = self.importing or session in sessions or session in self._abandoned
        is_untied = not has_owner or (prompt is not None and _is_for_another(sent, prompt, answering))
        if is_untied:
            recorder = None
            for each in answering:
                if sent.is_model_call:
                    each.lose_sight(_UNTIED)
                    self._live[each][key] = Call(sent, turn=len(each.turns))  # its failure may be this trial's
                if sent.missing_key:
                    each.lacks_key(sent)
        if recorder is None:
            self._masker.learn(sent.credentials)
            if sent.missing_key:
                return Call(sent, answer=refusal(sent.lack))
            if is_untied or session in self._abandoned:  # any other is a judge's, which reports its own cost
                return self._stray(key, sent, answering if is_untied else [])
            return Call(sent)
        call = recorder.begin(sent)
        if not call.answer:
            self._live[recorder][key] = call
            if not call.heard:
                self.strays.begin(key, sent)
        return call

    def _stray(self, key: str, sent: Sent, may_own_it: list[TrialRecorder]) -> Call:
        if sent.is_model_call and (reason := self.strays.cap.excess()):
            for each in may_own_it:
                each.stop_at_the_cap(reason)
            return Call(sent, answer=refusal(reason))
        self.strays.begin(key, sent, may_be_reported=bool(may_own_it))
        return Call(sent)


def _served(served: Served) -> dict[str, Json]:
    return served._asdict() | {"body": b64encode(served.body).decode()}


def _decision(call: Call) -> dict[str, Json]:
    if answer := call.answer:
        body = b64encode(answer.body.encode()).decode()
        return {"status": answer.status, "headers": answer.all_headers, "body": body}
    return {"body": b64encode(call.new_body).decode()} if call.new_body else {}


def _is_for_another(sent: Sent, own_prompt: str, answering: list[TrialRecorder]) -> bool:
    """Whether the request holds another waiting trial's prompt, which shows that one task serves several trials."""
    waiting = [each.turn.prompt.strip() for each in answering if each.turn and not each.turn.chats]
    if not (waiting and sent.api and sent.api.kind == "chat" and sent.thread):
        return False
    asked = [event for event in events_of(sent.thread[-1]) if isinstance(event, Message) and event.role == "user"]
    text = "".join(message.text for message in asked).strip()
    if own_prompt.strip() in text:
        return False
    return any(text == prompt or (len(prompt) >= _SHORTEST_TELLING_PROMPT and prompt in text) for prompt in waiting)
